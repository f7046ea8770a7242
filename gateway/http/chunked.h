/* The chunked transfer coding (RFC 9112 §7.1). The decoder holds no bytes, so input may be split
 * anywhere. Extensions and trailers are checked and dropped. */
#pragma once

#include "common/base/buffer.h"

#define CHUNKED_LAST SLICE("0\r\n\r\n")

/* Zeroed, it is at the start of a body. */
struct chunk_decoder {
    uint64_t remaining;
    const char *forbidden; /* The rest of a name that the current trailer must not have. */
    uint32_t overhead;     /* Bytes of framing since the last data. */
    uint8_t state;
    bool allows_padding, was_padded; /* With blanks behind a size, which only a reply may have. */
    bool done;         /* The body has ended; what is left of the input belongs to the next head. */
    const char *fault; /* Static text, after -EBADMSG. */
};

/* Takes framing and at most one run of data off the front of `input`. `data` points into the
 * input and may be empty. Call it while there is input and the body is not done. */
int chunk_decode(struct chunk_decoder *decoder, struct slice *input, struct slice *data);

/* Appends `data` as one chunk. Empty data appends nothing, since it would end the body. */
void chunk_encode(struct buffer *out, struct slice data);
