#include "governor/store/value.h"

#include <endian.h>

#define NUMBER_LEN 8
#define LENGTH_LEN 4

static bool has_bytes(enum value_type type)
{
    return type == VALUE_TEXT || type == VALUE_BLOB;
}

static char *put(char *at, const void *bytes, size_t len)
{
    return len ? mempcpy(at, bytes, len) : at;
}

/* Reserves once and writes in place: this runs twice for every request. */
void values_encode(struct buffer *out, const struct value *values, size_t count)
{
    size_t most = 0;

    for (size_t i = 0; i < count; i++)
        most += 1 + NUMBER_LEN + values[i].bytes.len;

    char *start = buffer_reserve(out, most), *at = start;

    for (const struct value *value = values; value < values + count; value++) {
        *at++ = (char)value->type;
        if (value->type == VALUE_INT) {
            at = put(at, &(uint64_t){htobe64(value->number)}, NUMBER_LEN);
        } else if (has_bytes(value->type)) {
            at = put(at, &(uint32_t){htobe32(value->bytes.len)}, LENGTH_LEN);
            at = put(at, value->bytes.ptr, value->bytes.len);
        }
    }
    buffer_commit(out, at - start);
}

static inline void take(struct cursor *cursor, void *out, size_t len)
{
    struct slice bytes = cursor_take(cursor, len);

    if (!cursor->failed)
        memcpy(out, bytes.ptr, len);
}

bool values_decode(struct cursor *cursor, struct value *values, size_t count)
{
    struct cursor at = *cursor; /* A copy can stay in registers. */

    for (struct value *value = values; value < values + count; value++) {
        uint8_t type = VALUE_NULL;
        uint64_t number = 0;
        uint32_t len = 0;

        take(&at, &type, sizeof(type));
        if (type == VALUE_INT)
            take(&at, &number, NUMBER_LEN);
        else if (has_bytes(type))
            take(&at, &len, LENGTH_LEN);
        *value = (struct value){type, (int64_t)be64toh(number), cursor_take(&at, be32toh(len))};
    }
    *cursor = at;
    return !at.failed;
}
