/* Streaming gzip (RFC 1952) in about 40 KiB, whatever the ratio. */
#pragma once

#include "common/slice.h"

struct gunzip *gunzip_new(void);
void gunzip_free(struct gunzip *gunzip); /* Takes NULL. */

/* Takes bytes off `input` and gives how many it put in `out`, or -EBADMSG. If that is all of
 * `room`, more may follow without further input. */
long gunzip_read(struct gunzip *gunzip, struct slice *input, char *out, size_t room);

/* Whether the input may end here: before any member, or after one whose checksum held. */
bool gunzip_at_end(const struct gunzip *gunzip);
