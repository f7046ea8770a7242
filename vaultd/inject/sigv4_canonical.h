/* The canonical request of AWS Signature Version 4. */
#pragma once

#include "common/base/text.h"

/* S3 signs the path as it is sent. Other services normalise it and encode it a second time. */
void canonical_path(struct buffer *out, struct slice path, bool s3);

void canonical_query(struct buffer *out, struct slice query);

/* From [{"name", "value"}]: the lines "name:value", and the names joined by ';'. */
void canonical_headers(struct buffer *lines, struct buffer *names, const json_t *headers);
