#include "gateway/json/finder.h"

static bool leads_here(const struct finder *finder, const struct json_place *place)
{
    size_t steps = finder->objects - finder->roots[finder->objects - 1];

    if (place->anywhere ? finder->objects < place->step_count : steps != place->step_count)
        return false;

    const uint8_t *keys = finder->keys + finder->objects - place->step_count;

    for (size_t i = 0; i < place->step_count; i++)
        if (place->steps[i] != keys[i] && place->steps[i] != KEY_ANY)
            return false;
    return true;
}

static void find_ending_in(const struct finder *finder, uint8_t key, struct slice value,
                           struct finding *finding)
{
    for (const struct json_place *place = finder->table->ending_in[key]; place; place = place->next)
        if (leads_here(finder, place) && place_takes(place, value))
            finding->places[finding->count++] = place;
}

static void find_value(const struct finder *finder, struct slice value, struct finding *finding)
{
    if (finder->objects)
        find_ending_in(finder, finder->keys[finder->objects - 1], value, finding);
}

static void take_key(struct finder *finder, struct finding *finding)
{
    struct slice key = json_reader_text(&finder->reader);

    finder->keys[finder->objects - 1] = place_table_key(finder->table, key);
    finder->key_len = slice_head(key, PLACE_KEY_MAX).len;
    memcpy(finder->key, key.ptr, finder->key_len);
    find_ending_in(finder, KEY_ANY, key, finding);
}

static void enter_object(struct finder *finder, struct finding *finding)
{
    uint8_t root = finder->objects ? finder->roots[finder->objects - 1] : 0;

    find_value(finder, SLICE("{"), finding);
    for (size_t i = 0; i < finding->count; i++) {
        if (finding->places[i]->role == PLACE_INNER)
            root = finder->objects;
        if (finding->places[i]->role == PLACE_SKIP)
            finder->skipped_depth = finder->reader.depth;
    }
    finder->keys[finder->objects] = KEY_UNKNOWN;
    finder->roots[finder->objects++] = root;
}

static bool wants_text(const struct finder *finder)
{
    const struct json_place *place = finder->table->ending_in[finder->keys[finder->objects - 1]];

    while (place && !place->values.len && (uint64_t)finder->counted_roles >> place->role & 1)
        place = place->next;
    return place;
}

bool finder_next(struct finder *finder, struct slice *input, struct finding *finding)
{
    struct json_reader *reader = &finder->reader;

    finding->token = json_read(reader, input);
    finding->count = 0;
    if (finder->skipped_depth && reader->depth >= finder->skipped_depth)
        return finding->token;
    finder->skipped_depth = 0;

    if (finding->token == JSON_TOKEN_KEY)
        take_key(finder, finding);
    else if (finding->token == JSON_TOKEN_OBJECT)
        enter_object(finder, finding);
    else if (finding->token == JSON_TOKEN_OBJECT_END)
        finder->objects--;
    else if (finding->token == JSON_TOKEN_STRING ||
             (finding->token == JSON_TOKEN_WORD &&
              !slice_equal(json_reader_text(reader), SLICE("null"))))
        find_value(finder, json_reader_text(reader), finding);

    reader->drops_text = !finder->objects || finder->skipped_depth || !wants_text(finder);
    return finding->token;
}

void finder_restart(struct finder *finder)
{
    finder->objects = finder->skipped_depth = 0;
    json_reader_restart(&finder->reader);
}
