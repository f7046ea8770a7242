#include "common/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/memory.h"

#define FIRST_CAPACITY 256

static void wipe(const struct buffer *buffer, size_t from, size_t to)
{
    if (buffer->sensitive && buffer->data)
        explicit_bzero(buffer->data + from, to - from);
}

static void grow(struct buffer *buffer, size_t needed)
{
    struct slice held = buffer_slice(buffer);
    size_t capacity = FIRST_CAPACITY;

    if (needed > SIZE_MAX / 2)
        abort();
    while (capacity < needed)
        capacity *= 2;

    /* Not realloc(), which could leave a copy unwiped. */
    char *data = memcpy(xmalloc(capacity), held.ptr, held.len);
    buffer_release(buffer);
    buffer->data = data;
    buffer->end = held.len;
    buffer->capacity = capacity;
}

char *buffer_reserve(struct buffer *buffer, size_t len)
{
    size_t held = buffer_len(buffer);

    if (len > SIZE_MAX / 2)
        abort();
    if (!buffer->data || buffer->capacity - held < len) {
        grow(buffer, held + len);
    } else if (buffer->capacity - buffer->end < len) {
        memmove(buffer->data, buffer->data + buffer->start, held);
        wipe(buffer, held, buffer->end);
        buffer->start = 0;
        buffer->end = held;
    }
    return buffer->data + buffer->end;
}

void buffer_commit(struct buffer *buffer, size_t len)
{
    if (len > buffer->capacity - buffer->end)
        abort();
    buffer->end += len;
}

void buffer_append(struct buffer *buffer, struct slice bytes)
{
    if (bytes.len == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes.len), bytes.ptr, bytes.len);
    buffer->end += bytes.len;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    size_t room = 128;

    for (;;) {
        char *at = buffer_reserve(buffer, room);
        va_list args;

        va_start(args, format);
        int len = vsnprintf(at, room, format, args);
        va_end(args);
        if (len < 0)
            abort();
        if ((size_t)len < room) {
            buffer->end += len;
            return;
        }
        room = (size_t)len + 1;
    }
}

void buffer_append_uint(struct buffer *buffer, uint64_t value, size_t width)
{
    char *at = buffer_reserve(buffer, width);

    for (size_t i = width; i > 0; i--, value >>= 8)
        at[i - 1] = (char)value;
    buffer->end += width;
}

void buffer_append_sized(struct buffer *buffer, struct slice bytes, size_t width)
{
    if (width < sizeof(bytes.len) && bytes.len >> (8 * width) != 0)
        abort();
    buffer_append_uint(buffer, bytes.len, width);
    buffer_append(buffer, bytes);
}

const char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data + buffer->start;
}

void buffer_consume(struct buffer *buffer, size_t len)
{
    if (len > buffer_len(buffer))
        abort();
    wipe(buffer, buffer->start, buffer->start + len);
    buffer->start += len;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

void buffer_release(struct buffer *buffer)
{
    wipe(buffer, 0, buffer->capacity);
    free(buffer->data);
    *buffer = (struct buffer){.sensitive = buffer->sensitive};
}
