/* Who may use the panel. Browsers send cookies to every port of a host, so the cookie opens only
 * the page, which holds no data. The API wants the key itself, which the page keeps per origin. */
#pragma once

#include "common/base/secret.h"
#include "common/net/address.h"

#define ACCESS_KEY_BYTES 32

struct access {
    struct secret *key;    /* As hex digits. */
    struct secret *cookie; /* Derived from the key; as hex digits. */
    struct url public_url; /* Behind a reverse proxy. Otherwise its host is empty. */
};

void access_init(struct access *access, const struct secret *key_bytes);
void access_release(struct access *access);

/* Each takes a header's value, or NULL if it is absent. */
bool access_host_is_ours(const struct access *access, const char *host);
bool access_origin_is_ours(const struct access *access, const char *origin, const char *host);
bool access_bearer_matches(const struct access *access, const char *authorization);

/* In constant time. `given` may be NULL. */
bool secret_matches(const struct secret *secret, const char *given);
