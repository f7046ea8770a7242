/* Masks credentials in a stream. Each masked byte becomes REDACT_BYTE, so lengths stay true. */
#pragma once

#include "common/base/buffer.h"
#include "gateway/reply/mask.h"

#define REDACT_BYTE '*'

/* Short of a whole match, only so many of a credential's first bytes have a visible effect. */
#define REDACT_ANCHOR_LEN 3

/* Masks text that is whole, such as a head that was just written, in place. NULL masks nothing. */
void mask_apply(const struct mask *mask, char *text, size_t len);

/* Set `mask`, or leave it NULL to copy, and zero the rest. */
struct redactor {
    const struct mask *mask;
    struct buffer held; /* The input's end, while it looks like the start of a credential. */
    size_t covered;     /* How many of the held bytes end an earlier match. */
};

/* Appends everything but an unfinished word that starts as a credential does. */
void redactor_feed(struct redactor *redactor, struct slice input, struct buffer *out);

/* At the true end of the stream, appends what was held. It may then be used again. */
void redactor_finish(struct redactor *redactor, struct buffer *out);

/* For a stream that was cut: forgets what was held. */
void redactor_release(struct redactor *redactor);
