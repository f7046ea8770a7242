/* A value on its way to or from a database, and the one way to write values down as bytes. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* The numbers are part of the audit chain's format. */
enum value_type {
    VALUE_NULL,
    VALUE_INT,
    VALUE_TEXT,
    VALUE_BLOB,
    VALUE_FOREIGN, /* A type that Tower never stores. */
};

struct value {
    enum value_type type;
    int64_t number;
    struct slice bytes;
};

#define NO_VALUE ((struct value){.type = VALUE_NULL})

/* An array and its length, as two arguments. */
#define VALUES(...)                                                                                \
    (const struct value[]){__VA_ARGS__},                                                           \
        sizeof((const struct value[]){__VA_ARGS__}) / sizeof(struct value)

static inline struct value int_value(int64_t number)
{
    return (struct value){.type = VALUE_INT, .number = number};
}

/* Empty text and empty blobs are stored as NULL. */
static inline struct value text_value(struct slice text)
{
    return (struct value){.type = text.len ? VALUE_TEXT : VALUE_NULL, .bytes = text};
}

static inline struct value string_value(const char *text)
{
    return text_value(slice_of(text));
}

static inline struct value blob_value(struct slice bytes)
{
    return (struct value){.type = bytes.len ? VALUE_BLOB : VALUE_NULL, .bytes = bytes};
}

/* Each value is its type in one byte, then eight bytes of number or a four-byte length and the
 * bytes. No two lists of values give the same bytes. */
void values_encode(struct buffer *out, const struct value *values, size_t count);

/* False at the end of the bytes. The values point into them. */
bool values_decode(struct cursor *cursor, struct value *values, size_t count);
