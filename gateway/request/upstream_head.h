/* The head that goes upstream. It is always written afresh, from what the parser understood. */
#pragma once

#include "gateway/request/request.h"

void upstream_head_write(struct buffer *out, const struct request *request);

/* Two of its parts, for a signature to cover. */
void upstream_head_write_path(struct buffer *out, const struct request *request);
bool upstream_head_forwards(const struct request *request, const struct http_header *header);

/* Whether the reply will be read, to be masked, metered or edited. */
bool reply_is_filtered(const struct request *request);
