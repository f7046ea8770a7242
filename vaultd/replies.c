#include "vaultd/replies.h"

#include <ctype.h>

#include "common/base/cursor.h"
#include "common/base/memory.h"

#define MAX_BYTES ((size_t)32 << 20)
#define MAX_ID_DIGITS 18

static bool is_digit(uint8_t byte)
{
    return isdigit(byte);
}

/* Splits `{"id":7,REST`. A line in any other form is left to the JSON parser. */
static bool split_call(struct slice line, struct slice *id, struct slice *rest)
{
    struct cursor cursor = cursor_of(line);

    if (!cursor_accept(&cursor, SLICE("{\"id\":")))
        return false;
    *id = cursor_span(&cursor, is_digit);
    *rest = cursor.rest;
    return id->len > 0 && id->len <= MAX_ID_DIGITS && (id->len == 1 || id->ptr[0] != '0') &&
           cursor_accept(&cursor, SLICE(","));
}

static void free_envelope(void *envelope)
{
    if (envelope)
        buffer_release(envelope);
    free(envelope);
}

void replies_forget(struct replies *replies)
{
    hashmap_clear(&replies->by_call, free_envelope);
    secret_free(replies->key);
    *replies = (struct replies){0};
}

void replies_remember(struct replies *replies, uint64_t generation, struct slice line,
                      const json_t *result)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};
    struct slice id, call;

    if (!split_call(line, &id, &call))
        return;
    if (!replies->key || replies->generation != generation || replies->bytes > MAX_BYTES) {
        replies_forget(replies);
        replies->key = secret_random(KEY_SIZE);
        replies->generation = generation;
    }

    struct buffer *envelope = NEW(struct buffer);
    json_append(&text, result);
    envelope_seal(envelope, replies->key, buffer_slice(&text));
    replies->bytes += call.len + envelope->capacity;
    free_envelope(hashmap_put(&replies->by_call, call, envelope));
}

bool replies_answer(struct replies *replies, uint64_t generation, struct slice line,
                    struct buffer *out)
{
    struct slice id, call;

    if (replies->generation != generation)
        replies_forget(replies);
    if (!split_call(line, &id, &call))
        return false;

    const struct buffer *envelope = hashmap_get(&replies->by_call, call);
    AUTO(secret_free)
    struct secret *result = envelope ? envelope_open(replies->key, buffer_slice(envelope)) : NULL;
    if (!result)
        return false;

    buffer_append(out, SLICE("{\"id\":"));
    buffer_append(out, id);
    buffer_append(out, SLICE(",\"result\":"));
    buffer_append(out, secret_slice(result));
    buffer_append(out, SLICE("}\n"));
    return true;
}
