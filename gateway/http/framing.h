/* What a head's fields say of its body and its connection. For head.c alone. */
#pragma once

#include <errno.h>

#include "gateway/http/head.h"

static inline int http_reject(struct http_head *head, const char *reason)
{
    head->fault = (struct http_fault){400, reason};
    return -EBADMSG;
}

int http_frame_request(struct http_head *head);
int http_frame_response(struct http_head *head, bool to_head_request);
