/* A place names values in a JSON document by the keys that lead to them. Arrays are passed through.
 *
 *   usage.input_tokens      from the top
 *   **.image_url            at any depth
 *   tools.*                 under any key
 *   type=error|failed       only with one of these values; with "!=", only with none of them
 *
 * Keys match in any case of letters, and with or without "_" and "-", as they do for some servers.
 */
#pragma once

#include "common/config/reader.h"

#define PLACE_STEPS_MAX 8
#define PLACE_KEY_MAX 48
#define PLACES_AT_A_KEY_MAX 16

/* Keys go by their number in a table. */
enum { KEY_UNKNOWN, KEY_ANY, KEY_FIRST, KEY_SLOTS = 256 };

struct json_place {
    const struct json_place *next; /* With the same last step. */
    int role;                      /* What its table's owner takes the value for. */
    uint8_t number;                /* Counts from 0 in the order of adding. */
    bool anywhere, negated;
    uint8_t step_count, steps[PLACE_STEPS_MAX];
    struct slice last_key; /* As written. */
    struct slice values;   /* With "|" between them. Empty: any. */
    const char *name;      /* For the owner. */
};

/* Zeroed, it is empty. */
struct place_table {
    struct slice keys[KEY_SLOTS]; /* Folded. A key's number is its slot. */
    const struct json_place *ending_in[KEY_SLOTS];
    size_t key_count, place_count;
};

/* The roles that the finder itself acts on. Owners number theirs from PLACE_OWN_ROLES. */
enum {
    PLACE_INNER, /* An object that is a document of its own: places start afresh in it. */
    PLACE_SKIP,  /* An object in which no place counts. */
    PLACE_OWN_ROLES,
};

/* Adds each place of a list. */
int read_places(struct reader *reader, yaml_node_t *node, struct place_table *table, int role,
                const char *name);

/* Gives the key without case, "_" and "-"; nothing if it does not fit. */
struct slice key_fold(struct slice key, char storage[PLACE_KEY_MAX]);

uint8_t place_table_key(const struct place_table *table, struct slice key);

/* Whether the value is one that the place asks for. */
bool place_takes(const struct json_place *place, struct slice value);
