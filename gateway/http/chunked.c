/* A state for each place in the grammar, and one byte of framing a step:
 *
 *   SIZE *(";" NAME ["=" VALUE]) CRLF DATA CRLF ... 0 CRLF *(NAME ":" VALUE CRLF) CRLF
 */
#include "gateway/http/chunked.h"

#include <openssl/crypto.h>

#include "gateway/http/head.h"
#include "gateway/http/syntax.h"

enum state {
    SIZE_START,
    SIZE,
    PADDING,
    EXTENSION_START,
    EXTENSION_NAME,
    VALUE_START,
    VALUE_TOKEN,
    VALUE_QUOTED,
    VALUE_END,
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

    if (is_blank(byte) && decoder->allows_padding && decoder->state != SIZE_START) {
        decoder->was_padded = true;
        decoder->state = PADDING;
        return 0;
    }
    if (digit < 0 || decoder->state == PADDING)
        return move_if(decoder, decoder->state != SIZE_START && (byte == '\r' || byte == ';'),
                       byte == ';' ? EXTENSION_START : SIZE_LF,
                       "a chunk's size is not hexadecimal");
    if (decoder->remaining > INT64_MAX >> 4)
        return reject(decoder, "a chunk's size is too large");
    decoder->remaining = decoder->remaining << 4 | digit;
    decoder->state = SIZE;
    return 0;
}

/* RFC 9112 §7.1.1, without what parsers differ on: white space, backslashes, and more behind a
 * value that has no quotes. */
static int step_extension(struct chunk_decoder *decoder, uint8_t byte)
{
    static const char fault[] = "a chunk extension is malformed";
    enum state state = decoder->state;
    bool in_name = state == EXTENSION_START || state == EXTENSION_NAME;

    if (state == VALUE_QUOTED)
        return move_if(decoder, is_text_byte(byte) && byte != '\\',
                       byte == '"' ? VALUE_END : VALUE_QUOTED, fault);

    switch (byte) {
    case ';':
        return move_if(decoder, state == EXTENSION_NAME || state == VALUE_END, EXTENSION_START,
                       fault);
    case '\r':
        return move_if(decoder, state != EXTENSION_START && state != VALUE_START, SIZE_LF, fault);
    case '=':
        return move_if(decoder, state == EXTENSION_NAME, VALUE_START, fault);
    case '"':
        return move_if(decoder, state == VALUE_START, VALUE_QUOTED, fault);
    default:
        return move_if(decoder, is_token_byte(byte) && state != VALUE_END,
                       in_name ? EXTENSION_NAME : VALUE_TOKEN, fault);
    }
}

/* RFC 9112 §7.1.2. Some parsers obey a trailer that speaks of framing: RFC 9110 §6.5.1. */
static int step_trailer_name(struct chunk_decoder *decoder, uint8_t byte)
{
    static const char fault[] = "a trailer's name is malformed, or is one that frames a body";
    char lower = byte | 0x20;

    if (decoder->state == TRAILER_START) {
        if (byte == '\r')
            return move_if(decoder, true, FINAL_LF, fault);
        decoder->forbidden = lower == 'c' ? "content-length" : "transfer-encoding";
    } else if (byte == ':') {
        return move_if(decoder, !decoder->forbidden || *decoder->forbidden, TRAILER_VALUE, fault);
    }
    decoder->forbidden =
        decoder->forbidden && *decoder->forbidden == lower ? decoder->forbidden + 1 : NULL;
    return move_if(decoder, is_token_byte(byte), TRAILER_NAME, fault);
}

static int step(struct chunk_decoder *decoder, uint8_t byte)
{
    static const char bad_line_end[] = "a line of chunk framing does not end in CRLF";

    switch ((enum state)decoder->state) {
    case SIZE_START:
    case SIZE:
    case PADDING:
        return step_size(decoder, byte);
    case EXTENSION_START ... VALUE_END:
        return step_extension(decoder, byte);
    case SIZE_LF: /* RFC 9112 §7.1 */
        return move_if(decoder, byte == '\n', decoder->remaining ? DATA : TRAILER_START,
                       bad_line_end);
    case DATA:
    case DATA_CR: /* RFC 9112 §7.1 */
        return move_if(decoder, byte == '\r', DATA_LF, "a chunk is longer than its size");
    case DATA_LF:
        return move_if(decoder, byte == '\n', SIZE_START, bad_line_end);
    case TRAILER_START:
    case TRAILER_NAME:
        return step_trailer_name(decoder, byte);
    case TRAILER_VALUE:
        return move_if(decoder, byte == '\r' || is_text_byte(byte),
                       byte == '\r' ? TRAILER_LF : TRAILER_VALUE, "a trailer has a control byte");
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
