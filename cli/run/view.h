/* The plan of what the sandbox sees of the host's files. mounts.c carries it out. */
#pragma once

#include "cli/run/account.h"

enum share_mode {
    SHARE_READ,
    SHARE_WRITE,
    SHARE_EMPTY, /* Stands in for a working folder that the user may not enter. */
};

/* A file or folder of the host, at the same path inside. */
struct share {
    char *path;  /* With no links in it. */
    char *alias; /* The link by which it was named, or NULL. */
    enum share_mode mode;
    bool system;
};

enum guard_kind { GUARD_IN_PLACE, GUARD_READ_ONLY, GUARD_HIDDEN };

/* An exception inside a share. Neither it nor a folder above it can be renamed or removed, which
 * would let the sandbox put something of its own at that path. */
struct guard {
    char *path;
    enum guard_kind kind;
};

struct view {
    char *workdir;
    struct share *shares; /* Outer ones first. */
    size_t share_count;
    struct guard *guards;
    size_t guard_count;
};

/* Starts a view with the system's folders and the working folder: `named`, or the current one. */
int view_start(struct view *view, const char *named, const struct account *account,
               struct error *error);

int view_share(struct view *view, const char *path, enum share_mode mode, struct error *error);

/* Guards the path both as it is spelled and where its links lead. */
void view_guard(struct view *view, const char *path, enum guard_kind kind);

/* A mounted file cannot be replaced, which is how git and editors save one. So a writable file of
 * the working folder gets no mount of its own where it needs none. Call it after the guards. */
void view_loosen_files(struct view *view);

/* The innermost share that holds a path without links; NULL if the sandbox does not see it. */
const struct share *view_find(const struct view *view, const char *path);

void view_release(struct view *view);

/* Whether `path` is `folder` or lies below it. Both are absolute. */
bool path_within(const char *path, const char *folder);
