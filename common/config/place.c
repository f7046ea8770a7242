#include "common/config/place.h"

#include <ctype.h>

#define KEYS_MAX 192 /* So that a search soon meets an empty slot. */

struct slice key_fold(struct slice key, char storage[PLACE_KEY_MAX])
{
    /* Go's decoder takes these for "s" and "k". */
    const struct slice long_s = SLICE("\u017f"), kelvin = SLICE("\u212a");
    size_t len = 0;

    for (size_t taken; key.len; key = slice_skip(key, taken)) {
        char byte = key.ptr[0];

        taken = 1;
        if (byte == '_' || byte == '-')
            continue;
        if (len == PLACE_KEY_MAX)
            return SLICE("");
        if (byte >= 'A' && byte <= 'Z')
            byte += 'a' - 'A';
        else if (byte & 0x80 && slice_starts_with(key, long_s))
            byte = 's', taken = long_s.len;
        else if (byte & 0x80 && slice_starts_with(key, kelvin))
            byte = 'k', taken = kelvin.len;
        storage[len++] = byte;
    }
    return (struct slice){storage, len};
}

/* The slot that has the key, or the empty one that would. */
static uint8_t slot_of(const struct place_table *table, struct slice folded)
{
    uint8_t slot = 0;

    for (size_t i = 0; i < folded.len; i++)
        slot = slot * 31 + folded.ptr[i];
    while (slot < KEY_FIRST || (table->keys[slot].len && !slice_equal(table->keys[slot], folded)))
        slot++;
    return slot;
}

uint8_t place_table_key(const struct place_table *table, struct slice key)
{
    char storage[PLACE_KEY_MAX];
    uint8_t slot = slot_of(table, key_fold(key, storage));

    return table->keys[slot].len ? slot : KEY_UNKNOWN;
}

bool place_takes(const struct json_place *place, struct slice value)
{
    struct slice each, rest = place->values;

    while (rest.len) {
        slice_cut(rest, '|', &each, &rest);
        if (slice_equal(each, value))
            return !place->negated;
    }
    return place->values.len == 0 || place->negated;
}

/* Gives KEY_UNKNOWN if it cannot be one. */
static uint8_t add_key(struct reader *reader, struct place_table *table, struct slice key)
{
    char storage[PLACE_KEY_MAX];
    struct slice folded = key_fold(key, storage);
    uint8_t slot = slot_of(table, folded);

    if (slice_equal(key, SLICE("*")))
        return KEY_ANY;
    for (size_t i = 0; i < folded.len; i++)
        if (!isalnum((uint8_t)folded.ptr[i]))
            return KEY_UNKNOWN;
    if (folded.len == 0)
        return KEY_UNKNOWN;
    if (!table->keys[slot].len) {
        table->keys[slot] = slice_of(reader_printf(reader, "%.*s", SLICE_ARG(folded)));
        table->key_count++;
    }
    return slot;
}

static bool parse_place(struct reader *reader, struct place_table *table, struct slice text,
                        struct json_place *place)
{
    const struct slice anywhere = SLICE("**.");

    if (slice_cut(text, '=', &text, &place->values) && place->values.len == 0)
        return false;
    place->negated = place->values.len && slice_ends_with(text, SLICE("!"));
    text.len -= place->negated;
    place->anywhere = slice_starts_with(text, anywhere);
    text = slice_skip(text, place->anywhere ? anywhere.len : 0);

    for (bool more = true; more; place->step_count++) {
        more = slice_cut(text, '.', &place->last_key, &text);
        if (place->step_count == PLACE_STEPS_MAX ||
            !(place->steps[place->step_count] = add_key(reader, table, place->last_key)))
            return false;
    }
    return true;
}

int read_places(struct reader *reader, yaml_node_t *node, struct place_table *table, int role,
                const char *name)
{
    struct string_list texts = {0};
    int r = read_strings(reader, node, &texts);

    for (size_t i = 0; r >= 0 && i < texts.count; i++) {
        struct json_place *place = reader_alloc(reader, sizeof(*place));
        size_t alike = 0;

        *place = (struct json_place){.role = role, .name = name, .number = table->place_count++};
        if (!parse_place(reader, table, slice_of(texts.items[i]), place))
            return reader_fail(reader, node,
                               "\"%s\" is not a place. Write up to %d keys with dots between them, "
                               "as in usage.input_tokens or \"**.image_url\".",
                               texts.items[i], PLACE_STEPS_MAX);

        const struct json_place **first = &table->ending_in[place->steps[place->step_count - 1]];

        place->next = *first;
        *first = place;
        for (const struct json_place *each = place; each; each = each->next)
            alike++;
        if (alike > PLACES_AT_A_KEY_MAX || table->key_count > KEYS_MAX ||
            table->place_count > UINT8_MAX)
            return reader_fail(reader, node,
                               "\"%s\" is one place too many. There may be %d, with %d different "
                               "keys, and %d that end in the same key.",
                               texts.items[i], UINT8_MAX, KEYS_MAX, PLACES_AT_A_KEY_MAX);
    }
    return r;
}
