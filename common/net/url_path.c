#include "common/net/url_path.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stdint.h>

static int reject(const char **reason, const char *text)
{
    *reason = text;
    return -EBADMSG;
}

/* The byte that the "%XX" at the start of `text` stands for; -1 if it is no such escape. */
static int escape_value(struct slice text)
{
    if (text.len < 3 || text.ptr[0] != '%')
        return -1;

    int high = OPENSSL_hexchar2int(text.ptr[1]), low = OPENSSL_hexchar2int(text.ptr[2]);
    return high < 0 || low < 0 ? -1 : high << 4 | low;
}

/* The next byte as a server that decodes once more would see it. */
static uint8_t take_decoded(struct slice *path)
{
    int escaped = escape_value(*path);
    uint8_t byte = escaped < 0 ? path->ptr[0] : escaped;

    *path = slice_skip(*path, escaped < 0 ? 1 : 3);
    return byte;
}

/* RFC 3986 §5.2.4, read as widely as servers do: some decode twice, some take a backslash for a
 * slash, and some drop what follows a semicolon. */
static bool has_dot_segment(struct slice path)
{
    int dots = -1; /* How many the segment has so far; -1 once it has anything else. */

    if (!memchr(path.ptr, '.', path.len) && !memchr(path.ptr, '%', path.len))
        return false;
    while (path.len) {
        uint8_t byte = take_decoded(&path);
        bool separator = byte == '/' || byte == '\\';

        if ((separator || byte == ';') && dots > 0)
            return true;
        if (separator)
            dots = 0;
        else
            dots = byte == '.' && (dots == 0 || dots == 1) ? dots + 1 : -1;
    }
    return dots > 0;
}

int http_path_normalise(struct slice raw, char *storage, struct slice *normalised,
                        const char **reason)
{
    size_t len = 0;

    for (struct slice rest = raw; rest.len;) {
        if (rest.ptr[0] == '%' && escape_value(rest) <= 0) /* RFC 3986 §2.1 and §7.3 */
            return reject(reason, "the path has a broken percent escape, or %00");

        uint8_t byte = take_decoded(&rest);
        if (byte != '/' || len == 0 || storage[len - 1] != '/')
            storage[len++] = byte;
    }

    *normalised = len == raw.len ? raw : (struct slice){storage, len};
    if (len && has_dot_segment(*normalised))
        return reject(reason, "the path has a \".\" or \"..\" segment");
    return 0;
}

struct slice http_path_fold(struct slice path, struct buffer *storage)
{
    char *out;

    while (path.len > 1 && path.ptr[path.len - 1] == '/')
        path.len--;
    buffer_clear(storage);
    out = buffer_reserve(storage, path.len + 1);
    for (size_t i = 0; i < path.len; i++)
        out[i] = (char)tolower((uint8_t)path.ptr[i]);
    buffer_commit(storage, path.len);
    return buffer_slice(storage);
}
