#include "gateway/reply/gunzip.h"

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "common/memory.h"

#define GZIP_WRAPPER_ONLY 16

struct gunzip {
    z_stream stream;
    bool in_member;
};

struct gunzip *gunzip_new(void)
{
    struct gunzip *gunzip = NEW(struct gunzip);

    if (inflateInit2(&gunzip->stream, MAX_WBITS + GZIP_WRAPPER_ONLY) != Z_OK)
        abort(); /* Out of memory. */
    return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
    if (gunzip)
        inflateEnd(&gunzip->stream);
    free(gunzip);
}

long gunzip_read(struct gunzip *gunzip, struct slice *input, char *out, size_t room)
{
    z_stream *stream = &gunzip->stream;

    stream->next_out = (Bytef *)out;
    stream->avail_out = room;
    do {
        size_t offered = slice_head(*input, UINT_MAX).len;

        stream->next_in = (const Bytef *)input->ptr;
        stream->avail_in = offered;
        gunzip->in_member |= offered > 0;

        int result = inflate(stream, Z_SYNC_FLUSH);
        *input = slice_skip(*input, offered - stream->avail_in);
        if (result == Z_STREAM_END) { /* RFC 1952 §2.2: another member may follow. */
            gunzip->in_member = false;
            inflateReset(stream);
        } else if (result != Z_OK && result != Z_BUF_ERROR) {
            return -EBADMSG;
        }
    } while (input->len && stream->avail_out);
    return room - stream->avail_out;
}

bool gunzip_at_end(const struct gunzip *gunzip)
{
    return !gunzip->in_member;
}
