/* Signs the tickets of common/keys/ticket.h, each once in a period. */
#pragma once

#include "common/base/error.h"
#include "common/base/hashmap.h"
#include "common/keys/ticket.h"

struct tickets {
    struct secret *key;
    uint64_t period;
    struct hashmap by_subject;
    struct buffer subject;
};

/* Reads the key from the state folder, or makes one there, and shows vaultd its public half. */
int tickets_start(struct tickets *tickets, const struct layout *layout, struct error *error);

/* Valid until the next call. */
struct slice tickets_issue(struct tickets *tickets, const struct ticket_subject *subject,
                           uint64_t now);

void tickets_release(struct tickets *tickets);
