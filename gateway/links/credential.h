/* What to add to a request, as vaultd directed. It lives until the reply's head has come; requests
 * that asked together share one. */
#pragma once

#include "common/base/text.h"
#include "gateway/reply/redact.h"

struct directive {
    struct slice name, value;
};

struct credential {
    unsigned references;
    json_t *source; /* The result of use(), into which the slices point. */
    struct directive *headers, *query;
    size_t header_count, query_count;
    struct slice path; /* To put before the request's. */
    struct mask *mask; /* NULL if the provider's replies are not redacted. */

    /* Set if the credential is a token that the gateway must first fetch. */
    const char *cache_key;
    json_t *exchange;
};

/* NULL if the result is malformed, or would break out of a header line. */
struct credential *credential_parse(json_t *result, bool redact);

/* [{name, value}], checked in the same way. Free the array. */
int credential_parse_headers(json_t *list, struct directive **headers, size_t *count);

bool credential_sets_header(const struct credential *credential, struct slice name);

struct credential *credential_ref(struct credential *credential); /* Both take NULL. */
void credential_unref(struct credential *credential);
DEFINE_AUTO(struct credential *, credential_unref)
