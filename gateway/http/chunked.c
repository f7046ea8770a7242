/* A state for each place in the grammar, and one byte of framing a step:
 *
 *   SIZE [EXTENSION] CRLF DATA CRLF ... 0 [EXTENSION] CRLF *(NAME ":" VALUE CRLF) CRLF
 */
#include "gateway/http/chunked.h"

#include <openssl/crypto.h>

#include "gateway/http/head.h"
#include "gateway/http/syntax.h"

enum state {
    SIZE_START,
    SIZE,
    EXTENSION,
    SIZE_LF,
    DATA,
    DATA_CR,
    DATA_LF,
    TRAILER_START,
    TRAILER_NAME,
    TRAILER_VALUE,
    TRAILER_LF,
    FINAL_LF,
};

static int reject(struct chunk_decoder *decoder, const char *fault)
{
    decoder->fault = fault;
    return -EBADMSG;
}

static int move_if(struct chunk_decoder *decoder, bool allowed, enum state next, const char *fault)
{
    if (!allowed)
        return reject(decoder, fault);
    decoder->state = next;
    return 0;
}

/* RFC 9112 §7.1: no sign, no "0x", no white space, and no overflow. */
static int step_size(struct chunk_decoder *decoder, uint8_t byte)
{
    int digit = OPENSSL_hexchar2int(byte);

    if (digit < 0)
        return move_if(decoder, decoder->state == SIZE && (byte == '\r' || byte == ';'),
                       byte == ';' ? EXTENSION : SIZE_LF, "a chunk's size is not hexadecimal");
    if (decoder->remaining > INT64_MAX >> 4)
        return reject(decoder, "a chunk's size is too large");
    decoder->remaining = decoder->remaining << 4 | digit;
    decoder->state = SIZE;
    return 0;
}

static int step(struct chunk_decoder *decoder, uint8_t byte)
{
    static const char bad_line_end[] = "a line of chunk framing does not end in CRLF";
    static const char bad_trailer[] = "a trailer is malformed";

    switch ((enum state)decoder->state) {
    case SIZE_START:
    case SIZE:
        return step_size(decoder, byte);
    case EXTENSION: /* RFC 9112 §7.1.1 */
        return move_if(decoder, byte == '\r' || is_text_byte(byte),
                       byte == '\r' ? SIZE_LF : EXTENSION, "a chunk extension has a control byte");
    case SIZE_LF: /* RFC 9112 §7.1 */
        return move_if(decoder, byte == '\n', decoder->remaining ? DATA : TRAILER_START,
                       bad_line_end);
    case DATA:
    case DATA_CR: /* RFC 9112 §7.1 */
        return move_if(decoder, byte == '\r', DATA_LF, "a chunk is longer than its size");
    case DATA_LF:
        return move_if(decoder, byte == '\n', SIZE_START, bad_line_end);
    case TRAILER_START: /* RFC 9112 §7.1.2 */
        return move_if(decoder, byte == '\r' || is_token_byte(byte),
                       byte == '\r' ? FINAL_LF : TRAILER_NAME, bad_trailer);
    case TRAILER_NAME:
        return move_if(decoder, byte == ':' || is_token_byte(byte),
                       byte == ':' ? TRAILER_VALUE : TRAILER_NAME, bad_trailer);
    case TRAILER_VALUE:
        return move_if(decoder, byte == '\r' || is_text_byte(byte),
                       byte == '\r' ? TRAILER_LF : TRAILER_VALUE, bad_trailer);
    case TRAILER_LF:
        return move_if(decoder, byte == '\n', TRAILER_START, bad_line_end);
    case FINAL_LF:
        decoder->done = byte == '\n';
        break;
    }
    return decoder->done ? 0 : reject(decoder, bad_line_end);
}

int chunk_decode(struct chunk_decoder *decoder, struct slice *input, struct slice *data)
{
    *data = slice_head(*input, 0);
    if (decoder->fault)
        return -EBADMSG;

    while (input->len && !decoder->done && decoder->state != DATA) {
        if (++decoder->overhead > HTTP_HEAD_MAX) /* RFC 9112 §7.1.1 */
            return reject(decoder, "chunk extensions or trailers are longer than 64 KiB");
        if (step(decoder, input->ptr[0]) < 0)
            return -EBADMSG;
        *input = slice_skip(*input, 1);
    }

    if (decoder->state == DATA) {
        *data = slice_head(*input, decoder->remaining);
        *input = slice_skip(*input, data->len);
        decoder->remaining -= data->len;
        decoder->overhead = 0;
        if (decoder->remaining == 0)
            decoder->state = DATA_CR;
    }
    return 0;
}

void chunk_encode(struct buffer *out, struct slice data)
{
    char size[2 * sizeof(size_t)];
    size_t start = sizeof(size);

    if (data.len == 0)
        return;
    for (size_t left = data.len; left; left >>= 4)
        size[--start] = "0123456789abcdef"[left & 0xf];
    buffer_append(out, (struct slice){size + start, sizeof(size) - start});
    buffer_append(out, HTTP_CRLF);
    buffer_append(out, data);
    buffer_append(out, HTTP_CRLF);
}
