/* Undoes a Content-Encoding as it streams, in bounded memory whatever the ratio. */
#pragma once

#include "gateway/http/head.h"

enum coding { CODING_NONE, CODING_GZIP, CODING_DEFLATE, CODING_ZSTD, CODING_UNKNOWN };

/* More than one layer is CODING_UNKNOWN. `name` is the last that was looked at. */
enum coding coding_of(const struct http_head *head, struct slice *name);

struct decoder *decoder_new(enum coding coding);
void decoder_free(struct decoder *decoder); /* Takes NULL. */

/* Takes bytes off `input` and gives how many it put in `out`, or -EBADMSG. If that is all of
 * `room`, more may follow without further input. */
long decoder_read(struct decoder *decoder, struct slice *input, char *out, size_t room);

/* Whether the input may end here: before any member, or after one whose checksum held. */
bool decoder_at_end(const struct decoder *decoder);
