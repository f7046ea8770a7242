/* The tables made from guard/lists/. Each file there says what its kinds of row mean. */
#pragma once

#include <regex.h>

#include "common/base/slice.h"

enum row_kind {
    ROW_OPEN,
    ROW_HELD,
    ROW_HOOKS,
    ROW_SKIP,
    ROW_SECRET,
    ROW_FOLDER,
    ROW_CHECKED,
    ROW_INDEX,
    ROW_CONFIG,
    ROW_PRIVATE,
    ROW_HARMLESS,
    ROW_ADDRESS,
};

struct row {
    const char *pattern;   /* NULL ends a list. */
    const char *last_name; /* Of the pattern. */
    enum row_kind kind;
    const char *expression; /* May be empty. */
    regex_t *compiled;
};

extern struct row autorun_rows[], secret_rows[], git_file_rows[], git_key_rows[];

/* fnmatch(3) in any case, and quick to say no. */
bool pattern_matches(const char *pattern, const char *text, int flags);

/* The first row whose pattern matches the relative path or a folder above it, in any case. */
struct row *list_find_path(struct row *list, const char *path);

/* The same for a name, in which a slash is an ordinary character. */
struct row *list_find_name(struct row *list, const char *name);

/* Whether the row's expression matches the whole of each line. A row without one takes any text. */
bool row_accepts(struct row *row, struct slice text);
