/* Reads YAML into structs by tables of keys. Every error carries its line and column. */
#pragma once

#include <stddef.h>
#include <yaml.h>

#include "common/base/error.h"
#include "common/base/glob.h"
#include "common/base/text.h"

struct config;

struct reader {
    struct config *config; /* What has been read so far; owns all memory. */
    yaml_document_t *document;
    const char *path;   /* Of this document, for messages. */
    const char *folder; /* Where relative paths start. */
    const char *key;    /* The key being read, for messages. */
    bool replay;        /* Files come from `config->files`, not from the disk. */
    bool built_in;      /* This document is part of the program. */
    struct error *error;
};

typedef int (*read_fn)(struct reader *reader, yaml_node_t *node, void *target);

struct key {
    const char *name;
    read_fn read;
    size_t offset;
    bool required;
};

#define KEY(name, read, type, member)                                                              \
    {                                                                                              \
        name, read, offsetof(type, member), false                                                  \
    }
#define REQUIRED_KEY(name, read, type, member)                                                     \
    {                                                                                              \
        name, read, offsetof(type, member), true                                                   \
    }
#define WHOLE_KEY(name, read)                                                                      \
    {                                                                                              \
        name, read, 0, false                                                                       \
    } /* `read` gets the whole struct. */

/* Reads keys in the table's order, which a zeroed row ends. An unknown or repeated key is an
 * error. An absent key leaves its target as it was. No value at all counts as an empty mapping,
 * as it does for the next two. */
int read_mapping(struct reader *reader, yaml_node_t *node, const struct key *keys, void *target);

/* A list, as an array of `size`-byte elements. One value alone counts as a list of one. */
int read_list(struct reader *reader, yaml_node_t *node, read_fn read, size_t size, void *array,
              size_t *count);

/* A mapping of names that the user chooses, as an array whose elements each start with
 * `const char *name`. The name is set before `read` is called. */
int read_named(struct reader *reader, yaml_node_t *node, read_fn read, size_t size, void *array,
               size_t *count);

/* A mapping whose keys are any text. */
typedef int (*read_pair_fn)(struct reader *reader, yaml_node_t *key, yaml_node_t *value,
                            void *target);
int read_pairs(struct reader *reader, yaml_node_t *node, read_pair_fn read, void *target);

/* As read_mapping(), for a document whose first key is "version". That is read first, so that a
 * newer file is refused for its version and not for its keys. */
int read_versioned(struct reader *reader, yaml_node_t *node, const struct key *keys, void *target);
int read_first_version(struct reader *reader, yaml_node_t *node, void *unused); /* Only 1. */

/* Never empty, because an empty list of limits would read as none and mean all. */
struct string_list {
    const char **items;
    size_t count;
};

static inline bool string_list_has(const struct string_list *list, struct slice text)
{
    for (size_t i = 0; i < list->count; i++)
        if (slice_equal(slice_of(list->items[i]), text))
            return true;
    return false;
}

/* For a list of globs. */
static inline bool string_list_matches_path(const struct string_list *list, struct slice path)
{
    for (size_t i = 0; i < list->count; i++)
        if (glob_matches_path(slice_of(list->items[i]), path))
            return true;
    return false;
}

int read_string(struct reader *reader, yaml_node_t *node, void *target);   /* const char * */
int read_strings(struct reader *reader, yaml_node_t *node, void *target);  /* struct string_list */
int read_bool(struct reader *reader, yaml_node_t *node, void *target);     /* bool */
int read_count(struct reader *reader, yaml_node_t *node, void *target);    /* uint64_t, from 1 */
int read_port(struct reader *reader, yaml_node_t *node, void *target);     /* uint16_t */
int read_duration(struct reader *reader, yaml_node_t *node, void *target); /* uint64_t */
int read_size(struct reader *reader, yaml_node_t *node, void *target);     /* uint64_t */
int read_address(struct reader *reader, yaml_node_t *node, void *target);  /* socket_address */
int read_url(struct reader *reader, yaml_node_t *node, void *target);      /* struct url */
int read_path(struct reader *reader, yaml_node_t *node, void *target); /* const char *, absolute */

/* One of the NULL-ended `choices`; gives its index. */
int read_choice(struct reader *reader, yaml_node_t *node, const char *const *choices);

/* The text of a file that the configuration names, or a bare negative errno. Never for keys:
 * config_stage() keeps a copy. */
int reader_load(struct reader *reader, const char *path, struct slice *text);

/* Reads `text` as a YAML document of its own, such as a preset. */
int reader_include(struct reader *reader, const char *path, struct slice text, read_fn read,
                   void *target);

/* Nothing, `~` or `null`. */
bool node_is_null(const yaml_node_t *node);

/* The value under `key`, or NULL. */
yaml_node_t *reader_find(struct reader *reader, yaml_node_t *mapping, const char *key);

/* Zeroed memory, and text, that live as long as the configuration. */
void *reader_alloc(struct reader *reader, size_t size);
const char *reader_printf(struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

#define reader_fail(...) (reader_format_error(__VA_ARGS__), -EINVAL)
void reader_format_error(struct reader *reader, const yaml_node_t *node, const char *format, ...)
    PRINTF_LIKE(3);
void reader_warn(struct reader *reader, const yaml_node_t *node, const char *format, ...)
    PRINTF_LIKE(3);
