/* The files outside its git folder that a repository makes git obey: includes, a folder of hooks,
 * and scripts that its configuration or its hooks name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum pointer_kind {
    POINTER_CONFIG,  /* A file of configuration, which may be missing. */
    POINTER_HOOKS,   /* A folder, which may be missing. */
    POINTER_COMMAND, /* A file, which may be missing. */
    POINTER_MENTION, /* A file or folder that exists. */
    POINTER_MAYBE,   /* A file or folder that a hook would read if it existed. */
    POINTER_SECRET,  /* A file of credentials. */
    POINTER_PLACE,   /* A folder that git writes to, and that must not become a link. */
};

/* `path` is absolute, and may pass through links. */
typedef void pointer_visitor(const char *path, enum pointer_kind kind, void *context);

/* `top` is the work tree, or the git folder itself for a bare repository. With no `git_folder`,
 * only the user's and the system's configuration are read. -ENOENT if git is not installed. */
int pointers_visit(const char *git_folder, const char *top, pointer_visitor *visit, void *context);

/* The git folder that holds the configuration for this one. */
char *git_common_folder(const char *git_folder);

/* In bytes, by its configuration. */
size_t git_hash_size(const char *git_folder);
