/* The settings of one file of git's configuration, in order, without those of its includes. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/hashmap.h"

struct git_setting {
    char *key;
    char *value; /* NULL for a key that stands alone. */
};

struct settings {
    struct git_setting *items;
    size_t count;
};

/* -EINVAL if git refuses the text, and -ENOENT if there is no git. */
int settings_parse(struct settings *settings, struct slice text);
void settings_format(const struct settings *settings, struct buffer *text);
void settings_add(struct settings *settings, const char *key, const char *value);
void settings_release(struct settings *settings);

static inline void auto_settings_release(struct settings *settings)
{
    settings_release(settings);
}

#define EACH_SETTING(name, settings)                                                               \
    for (const struct git_setting *name = (settings)->items;                                       \
         name < (settings)->items + (settings)->count; name++)

/* Adds to the set `keys` those whose values differ between the two. */
void settings_compare(const struct settings *a, const struct settings *b, struct hashmap *keys);

/* Whether the host's git may obey it, whoever wrote it. */
bool setting_is_harmless(const struct git_setting *setting);

/* Whether all of it is a credential. */
bool setting_is_secret(const struct git_setting *setting);

/* The size of an object's name in a repository that has these, in bytes. */
size_t settings_hash_size(const struct settings *settings);

/* Adds what a run may see of `all` to `shown`. Gives true if credentials were left out. */
bool settings_scrub(const struct settings *all, struct settings *shown);

/* The text with no credentials in its URLs. */
char *without_credentials(const char *text);

/* Keeps aside the settings that `path` did not get, as `kept_as`, and reports their keys. */
int settings_set_aside(const struct settings *settings, const char *path, const char *kept_as);
