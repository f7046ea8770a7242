/* Finds the runtime token, wherever the client's SDK put it. */
#pragma once

#include "common/base/buffer.h"
#include "gateway/http/head.h"

#define TOKEN_STORAGE_LEN 512

/* The headers in which a token can arrive. */
#define TOKEN_HEADERS                                                                              \
    (HEADER_BIT(HEADER_PROXY_AUTHORIZATION) | HEADER_BIT(HEADER_AUTHORIZATION) |                   \
     HEADER_BIT(HEADER_X_API_KEY) | HEADER_BIT(HEADER_X_GOOG_API_KEY))

/* The first credential that starts with TOKEN_PREFIX, in TOKEN_HEADERS and then in the query's
 * `key`; failing that the first of any kind, for the governor to refuse; else empty. It points
 * into the request or, for Basic, into `storage`. */
struct slice token_find(const struct http_head *request, struct slice query,
                        char storage[TOKEN_STORAGE_LEN]);

/* Whether this header holds a runtime token, and not a credential that is the client's own. */
bool token_in_header(const struct http_header *header);

/* The offset of the first thing that is shaped like a runtime token; else the text's length. */
size_t token_offset_in(struct slice text);

/* Appends "?" and the query as it came, but for each `key` that holds a runtime token. Appends
 * nothing, and gives false, if no parameter is left. */
bool token_strip_query(struct buffer *out, struct slice query);

/* What is shaped like a runtime token, wherever it stands in each; else empty. */
struct slice token_in_named_header(const struct http_head *request, struct slice name);
struct slice token_in_named_parameter(struct slice query, struct slice name);
struct slice token_in_text(struct slice text);
