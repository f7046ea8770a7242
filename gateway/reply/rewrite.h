/* Turns the provider's own URLs in a reply into ones that lead back through the gateway. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/address.h"
#include "gateway/http/header.h"

#define REWRITTEN_HEADERS                                                                          \
    (HEADER_BIT(HEADER_LOCATION) | HEADER_BIT(HEADER_CONTENT_LOCATION) | HEADER_BIT(HEADER_LINK) | \
     HEADER_BIT(HEADER_X_GOOG_UPLOAD_URL))

struct rewrite {
    const struct url *upstream;
    struct slice authority; /* As the client addressed the request: http_target.authority. */
    struct slice prefix;    /* What stood for the upstream's URL in its path: "/proxy/NAME", "". */
    const struct url *uploads; /* A second host that the same prefix leads to, or NULL. */
};

/* Each appends what it is given. URLs that are not below the upstream's stay as they are. */
void rewrite_url(struct buffer *out, const struct rewrite *rewrite, struct slice url);
void rewrite_value(struct buffer *out, const struct rewrite *rewrite,
                   const struct http_header *header);
