/* The strict HTTP/1.1 head parser. It copies nothing: every slice points into the input. */
#pragma once

#include "gateway/http/header.h"

#define HTTP_HEAD_MAX ((size_t)64 * 1024)
#define HTTP_HEADERS_MAX 256

enum http_framing {
    FRAMING_NONE,
    FRAMING_LENGTH, /* `content_length` bytes, perhaps none. */
    FRAMING_CHUNKED,
    FRAMING_UNTIL_CLOSE, /* Responses only. */
};

/* Why a message was rejected. */
struct http_fault {
    uint16_t status;    /* For a request: 400, 414 or 431. */
    const char *reason; /* Static text that names the cause. */
};

/* About 10 KiB, and needs no clearing: keep one on the stack, or one for each thread. */
struct http_head {
    struct slice method, target; /* Of a request. */
    uint16_t status;             /* Of a response, as is `reason`. */
    struct slice reason;
    uint8_t minor_version; /* 0 or 1. */

    enum http_framing framing;
    uint64_t content_length; /* Also set on a reply to HEAD and on a 304, which have no body. */
    bool keep_alive;
    bool expects_continue;
    bool websocket; /* A GET that asks for the upgrade, or the 101 that grants it. */

    struct http_fault fault;

    uint32_t present; /* The HEADER_BIT() of each header. */
    size_t header_count;
    struct http_header headers[HTTP_HEADERS_MAX];
};

/* Each gives the length of the head that starts `bytes`, 0 if it is not whole yet, or -EBADMSG
 * with `head->fault` set. `seen` is the length for which the last call gave 0, else 0: with it, a
 * head that arrives byte by byte costs no more than one that arrives whole. */
long http_request_parse(struct slice bytes, size_t seen, struct http_head *head);

/* A 1xx is a head of its own. Any 101 ends keep-alive; refuse one that is not `websocket`. For a
 * 2xx in answer to CONNECT, pass `to_head_request` too: it has no body either. */
long http_response_parse(struct slice bytes, size_t seen, bool to_head_request,
                         struct http_head *head);

static inline bool http_head_has(const struct http_head *head, enum header_id id)
{
    return head->present & HEADER_BIT(id);
}

/* The value of the first such header; empty if there is none. */
struct slice http_head_value(const struct http_head *head, enum header_id id);
