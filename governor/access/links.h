/* Which token stands behind each address of the stack's network. Only the host knows which
 * container it put there, so that container need not send its token. The store keeps this copy
 * current. */
#pragma once

#include "governor/access/tokens.h"

#define LINK_KIND "link"

/* The caller releases the value. */
struct record link_to_record(const char *address, const struct token *token);

/* `links` maps an address to a token's id. */
void links_apply(struct hashmap *links, const struct record *record);
