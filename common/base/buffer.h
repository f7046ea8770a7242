/* A growing queue of bytes. Zeroed, it is empty and holds no memory. */
#pragma once

#include <stdint.h>

#include "common/base/cleanup.h"
#include "common/base/slice.h"

struct buffer {
    char *data;
    size_t start, end, capacity;
    bool sensitive; /* Wipe bytes as they are consumed, moved or freed. */
};

static inline size_t buffer_len(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return buffer->data ? (struct slice){buffer->data + buffer->start, buffer_len(buffer)}
                        : SLICE("");
}

/* Room for `len` more bytes. Write into it, then commit what was written. */
__attribute__((returns_nonnull)) char *buffer_reserve(struct buffer *buffer, size_t len);
void buffer_commit(struct buffer *buffer, size_t len);

void buffer_append(struct buffer *buffer, struct slice bytes);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The counterparts of cursor_uint() and cursor_sized(). Bytes that the width cannot count abort. */
void buffer_append_uint(struct buffer *buffer, uint64_t value, size_t width);
void buffer_append_sized(struct buffer *buffer, struct slice bytes, size_t width);

/* The contents with a NUL behind them, valid until the buffer next changes. */
const char *buffer_string(struct buffer *buffer);

void buffer_consume(struct buffer *buffer, size_t len);
void buffer_release(struct buffer *buffer);

/* Unlike buffer_release(), it keeps the memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer_consume(buffer, buffer_len(buffer));
}

static inline void auto_buffer_release(struct buffer *buffer)
{
    buffer_release(buffer);
}
