/* recipes/common/home.yaml: what of a user's home a run gets. That file explains each key. */
#pragma once

#include "common/config/config.h"

struct toolchain {
    const char *name;
    struct string_list folders, shared, hidden, passed;
    const char *variable; /* May be NULL. */
};

struct copied_file {
    const char *name;
    struct string_list sources;
    struct string_list lines; /* Empty for all. */
};

struct home_rules {
    struct config *memory;
    struct toolchain *toolchains;
    size_t toolchain_count;
    struct string_list programs, usual_path, install_parts, logins;
    struct copied_file *copies;
    size_t copy_count;
    struct string_list git_keys, git_file_keys;
    struct string_list noticed, caches;
};

int home_rules_load(struct home_rules *rules, struct error *error);

/* Whether one of the shell patterns fits. `flags` are those of fnmatch(3). */
bool patterns_match(const struct string_list *patterns, const char *text, int flags);

void home_rules_release(struct home_rules *rules);
