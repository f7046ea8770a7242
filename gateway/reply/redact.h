/* Masks credentials in a stream. Each masked byte becomes REDACT_BYTE, so lengths stay true. */
#pragma once

#include "common/buffer.h"

#define REDACT_BYTE '*'

/* What to look for: each credential as it is, URL-encoded, JSON-escaped, and within base64.
 * It never changes, so requests on one thread may share it. */
struct mask;

struct mask *mask_new(const struct slice *credentials, size_t count); /* Copies them. */
struct mask *mask_ref(struct mask *mask);                             /* Both take NULL. */
void mask_unref(struct mask *mask);
DEFINE_AUTO(struct mask *, mask_unref)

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
