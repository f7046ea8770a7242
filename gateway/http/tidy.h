/* Reads the head of a reply as tolerantly as ordinary clients do. One that the strict parser
 * refuses is written again in clean form, and that must pass. Requests get no such leave. */
#pragma once

#include "common/base/buffer.h"
#include "gateway/http/head.h"

/* As http_response_parse(). A head that needed tidying points into `storage`, and ends keep-alive:
 * a server that frames one reply badly may frame the next one so too. */
long http_response_read(struct slice bytes, size_t seen, bool to_head_request,
                        struct http_head *head, struct buffer *storage);
