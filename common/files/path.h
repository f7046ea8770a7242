/* Paths as text. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether `path` is `folder` or lies below it. Both are absolute. */
bool path_within(const char *path, const char *folder);

/* What follows the last slash. */
const char *path_name(const char *path);

/* The caller frees these. The parent of "/a" is "/", and that of "a" is "". */
char *path_parent(const char *path);
char *path_join(const char *folder, const char *name);

/* An absolute path with no ".", ".." or doubled slash. Links are not looked at. */
char *path_tidy(const char *path);

/* A string where the path is UTF-8, and else {"hex": "..."}. NULL gives NULL. */
json_t *path_to_json(const char *path);

/* The caller frees it. NULL if the value is neither. */
char *path_from_json(const json_t *value);

/* One of Tower's programs: they are installed side by side. The caller frees it. */
char *path_of_program(const char *program);
