/* Reads a token endpoint's answer (RFC 6749 section 5, and GitHub's variant of it). */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

struct fetched_token {
    json_t *directives; /* In the form of a use() result: {headers, mask}. */
    uint64_t lifetime;
};

/* `exchange` is vaultd's description. No error repeats what the endpoint said, apart from its
 * status and a standard error code, since an endpoint may echo the client's secret. */
int token_reply_parse(const json_t *exchange, unsigned status, struct slice body,
                      struct fetched_token *token, struct error *error);
