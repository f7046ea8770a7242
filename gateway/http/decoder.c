#include "gateway/http/decoder.h"

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>
#include <zstd.h>

#include "common/base/memory.h"

#define GZIP_WRAPPER 16
#define ZSTD_WINDOW_LOG_MAX 23 /* RFC 9659: 8 MiB. */

struct decoder {
    ZSTD_DCtx *zstd; /* NULL for zlib's two. */
    z_stream stream;
    bool in_member;
};

/* RFC 9110 §8.4.1 */
static enum coding coding_named(struct slice name)
{
    static const struct {
        struct slice name;
        enum coding coding;
    } known[] = {{SLICE("identity"), CODING_NONE},
                 {SLICE("gzip"), CODING_GZIP},
                 {SLICE("x-gzip"), CODING_GZIP},
                 {SLICE("deflate"), CODING_DEFLATE},
                 {SLICE("zstd"), CODING_ZSTD}};

    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (slice_equal_nocase(name, known[i].name))
            return known[i].coding;
    return CODING_UNKNOWN;
}

enum coding coding_of(const struct http_head *head, struct slice *name)
{
    enum coding found = CODING_NONE;

    for (size_t i = 0; http_head_has(head, HEADER_CONTENT_ENCODING) && i < head->header_count;
         i++) {
        struct slice list = head->headers[i].value;

        while (head->headers[i].id == HEADER_CONTENT_ENCODING && http_list_next(&list, name)) {
            enum coding each = coding_named(*name);

            if (each == CODING_UNKNOWN || (each && found))
                return CODING_UNKNOWN;
            found = each ?: found;
        }
    }
    return found;
}

struct decoder *decoder_new(enum coding coding)
{
    struct decoder *decoder = NEW(struct decoder);
    int window_bits = MAX_WBITS + (coding == CODING_GZIP ? GZIP_WRAPPER : 0);

    if (coding == CODING_ZSTD ? !(decoder->zstd = ZSTD_createDCtx())
                              : inflateInit2(&decoder->stream, window_bits) != Z_OK)
        abort(); /* Out of memory. */
    if (decoder->zstd)
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_MAX);
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder && decoder->zstd)
        ZSTD_freeDCtx(decoder->zstd);
    else if (decoder)
        inflateEnd(&decoder->stream);
    free(decoder);
}

static long read_zstd(struct decoder *decoder, struct slice *input, ZSTD_outBuffer to)
{
    ZSTD_inBuffer from = {input->ptr, input->len};

    while (decoder->in_member || from.pos < from.size) {
        size_t result = ZSTD_decompressStream(decoder->zstd, &to, &from);

        if (ZSTD_isError(result))
            return -EBADMSG;
        decoder->in_member = result != 0;
        if (from.pos == from.size || to.pos == to.size)
            break;
    }
    *input = slice_skip(*input, from.pos);
    return (long)to.pos;
}

long decoder_read(struct decoder *decoder, struct slice *input, char *out, size_t room)
{
    z_stream *stream = &decoder->stream;

    if (decoder->zstd)
        return read_zstd(decoder, input, (ZSTD_outBuffer){out, room});
    stream->next_out = (Bytef *)out;
    stream->avail_out = room;
    do {
        size_t offered = slice_head(*input, UINT_MAX).len;

        stream->next_in = (const Bytef *)input->ptr;
        stream->avail_in = offered;
        decoder->in_member |= offered > 0;

        int result = inflate(stream, Z_SYNC_FLUSH);
        *input = slice_skip(*input, offered - stream->avail_in);
        if (result == Z_STREAM_END) { /* RFC 1952 §2.2: another member may follow. */
            decoder->in_member = false;
            inflateReset(stream);
        } else if (result != Z_OK && result != Z_BUF_ERROR) {
            return -EBADMSG;
        }
    } while (input->len && stream->avail_out);
    return room - stream->avail_out;
}

bool decoder_at_end(const struct decoder *decoder)
{
    return !decoder->in_member;
}
