/* A provider's reply body on its way to the client:
 *
 *   without its HTTP framing -> gunzip, or WebSocket frames -> usage meter -> redactor -> out
 *
 * A body comes out as long as it went in, unless `decodes` is set. */
#pragma once

#include "common/error.h"
#include "gateway/http/head.h"
#include "gateway/reply/meter.h"
#include "gateway/reply/redact.h"

/* A request whose reply will be filtered goes upstream without the first, and with the second. */
#define FILTER_DROPPED_REQUEST_HEADERS                                                             \
    (HEADER_BIT(HEADER_ACCEPT_ENCODING) | HEADER_BIT(HEADER_SEC_WEBSOCKET_EXTENSIONS))
#define FILTER_ADDED_REQUEST_HEADERS SLICE("Accept-Encoding: identity\r\n")

/* These are untrue of a reply that the filter decodes: leave them out, and send it chunked. */
#define FILTER_DECODED_HEADERS                                                                     \
    (HEADER_BIT(HEADER_CONTENT_ENCODING) | HEADER_BIT(HEADER_CONTENT_LENGTH) |                     \
     HEADER_BIT(HEADER_DIGEST))

/* The most that one call inflates, however small its input. */
#define FILTER_STEP_MAX ((size_t)16 * 1024)

/* Zeroed, it copies. */
struct reply_filter {
    bool decodes;
    struct meter meter; /* For meter_usage(), at any time. */
    uint64_t body_len;  /* 0 if it is not known. */
    struct mask *mask;
    struct redactor redactor;
    struct gunzip *gunzip;
    struct websocket_filter *websocket;
};

/* Takes a reference to `mask`, which is NULL if redaction is off. A coding that would hide the
 * credential is -ENOTSUP, and the error names it: answer 502. After a 101, feed it the frames. */
int reply_filter_begin(struct reply_filter *filter, const struct http_head *response,
                       struct mask *mask, bool metered, struct error *error);

/* Takes bytes off `input` and appends what they become. Gives 0 when all is taken and put out; 1
 * if it stopped at FILTER_STEP_MAX, and must be called again with what is left, even if that is
 * nothing; or -EBADMSG for a broken stream. */
int reply_filter_feed(struct reply_filter *filter, struct slice *input, struct buffer *out);

/* At the true end of the body only. Appends what was held back; -EBADMSG if gzip was cut short. */
int reply_filter_end(struct reply_filter *filter, struct buffer *out);

/* Leaves the meter readable. */
void reply_filter_release(struct reply_filter *filter);
