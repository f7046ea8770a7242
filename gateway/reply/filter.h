/* A provider's reply body on its way to the client:
 *
 *   without its HTTP framing -> decoder, or WebSocket frames -> meter -> editors -> redactor
 *
 * A body comes out as long as it went in, unless `rewrites` is set. */
#pragma once

#include "common/base/error.h"
#include "gateway/http/head.h"
#include "gateway/reply/editor.h"
#include "gateway/reply/meter.h"
#include "gateway/reply/redact.h"

/* A request whose reply will be filtered goes upstream without the first, and with the second. */
#define FILTER_DROPPED_REQUEST_HEADERS                                                             \
    (HEADER_BIT(HEADER_ACCEPT_ENCODING) | HEADER_BIT(HEADER_SEC_WEBSOCKET_EXTENSIONS))
#define FILTER_ADDED_REQUEST_HEADERS SLICE("Accept-Encoding: identity\r\n")

/* These are untrue of a reply that the filter rewrites: leave them out, and send it chunked. */
#define FILTER_REWRITTEN_HEADERS                                                                   \
    (HEADER_BIT(HEADER_CONTENT_ENCODING) | HEADER_BIT(HEADER_CONTENT_LENGTH) |                     \
     HEADER_BIT(HEADER_DIGEST))

/* The most that one call inflates, however small its input. */
#define FILTER_STEP_MAX ((size_t)16 * 1024)

/* What to do with a reply. Zeroed, nothing. */
struct filter_plan {
    struct mask *mask;
    const struct api *api;
    bool meters;
    bool is_batch;                 /* Its body is lines of JSON, whatever its type. */
    bool is_output;                /* Its body is a model's output, whatever its type. */
    const struct rewrite *rewrite; /* With `api`, for its `link` and `secret` places. */
    bool lists_tools;
    struct slice tools_shown, tools_hidden;
};

/* Zeroed, it copies. */
struct reply_filter {
    bool rewrites;
    struct meter *meter; /* NULL if the reply cannot hold figures. */
    struct mask *mask;
    struct redactor redactor;
    struct decoder *decoder;
    struct editor *editor;
    struct tool_list *tool_list;
    struct websocket_filter *websocket;
};

/* Takes a reference to the mask. A coding that would hide the credential is -ENOTSUP, and the error
 * names it: answer 502. After a 101, feed it the frames. */
int reply_filter_begin(struct reply_filter *filter, const struct http_head *response,
                       const struct filter_plan *plan, struct error *error);

/* Takes bytes off `input` and appends what they become. Gives 0 when all is taken and put out; 1
 * if it stopped at FILTER_STEP_MAX, and must be called again with what is left, even if that is
 * nothing; or -EBADMSG for a broken stream. */
int reply_filter_feed(struct reply_filter *filter, struct slice *input, struct buffer *out);

/* At the true end of the body only. Appends what was held back; -EBADMSG if a coding was cut short.
 */
int reply_filter_end(struct reply_filter *filter, struct buffer *out);

void reply_filter_release(struct reply_filter *filter);
