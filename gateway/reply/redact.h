/* Masks credentials in a stream. Each masked byte becomes REDACT_BYTE, so lengths stay true. */
#pragma once

#include "common/buffer.h"
#include "gateway/reply/mask.h"

#define REDACT_BYTE '*'

/* Masks text that is whole, such as a head that was just written, in place. NULL masks nothing. */
void mask_apply(const struct mask *mask, char *text, size_t len);

/* Set `mask`, or leave it NULL to copy, and zero the rest. It owns nothing. */
struct redactor {
    const struct mask *mask;
    struct slice held; /* The input's end, while it could start a credential. Into the mask. */
    size_t covered;    /* How many of the held bytes end an earlier match. */
};

/* Appends all that can be decided: everything but a possible start of a credential. */
void redactor_feed(struct redactor *redactor, struct slice input, struct buffer *out);

/* At the true end of the stream, appends what was held. It may then be used again. */
void redactor_finish(struct redactor *redactor, struct buffer *out);
