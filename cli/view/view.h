/* The plan of what the sandbox sees of the host's files. The run's mounter carries it out. */
#pragma once

#include "cli/base/account.h"
#include "common/files/path.h"

enum share_mode {
    SHARE_READ,
    SHARE_WRITE,
    SHARE_EMPTY,  /* Stands in for a working folder that the user may not enter. */
    SHARE_MEMORY, /* A home that is empty at first, and gone afterwards. */
    SHARE_FRAME,  /* A read-only folder that only holds other shares. */
};

enum share_reason { SHARE_FOR_TOWER, SHARE_FOR_SYSTEM, SHARE_FOR_PROJECT, SHARE_BY_NAME };

/* A mounted file cannot be replaced, which is how git and editors save one. See loosen.h. */
enum share_form {
    SHARE_MOUNTED,
    SHARE_LOOSE, /* It lies in a writable folder, and is named so that the guard lets it be. */
    SHARE_LONE,  /* See guard/cover/lone_files.h. */
    SHARE_LONE_IN_OWN_FOLDER,
};

/* A file or folder in the sandbox. Neither path has a link in it. */
struct share {
    char *path;
    char *source; /* On the host: the same, but for a kept home. NULL if it is not the host's. */
    enum share_mode mode;
    enum share_reason reason;
    enum share_form form;
};

bool share_is_at_its_source(const struct share *share);

static inline bool share_is_lone(const struct share *share)
{
    return share->form == SHARE_LONE || share->form == SHARE_LONE_IN_OWN_FOLDER;
}

struct view_link {
    char *path, *target;
};

enum guard_kind { GUARD_IN_PLACE, GUARD_READ_ONLY, GUARD_HIDDEN };

/* An exception inside a share. Neither it nor a folder above it can be renamed or removed, which
 * would let the sandbox put something of its own at that path. */
struct view_guard {
    char *path;
    enum guard_kind kind;
};

struct view {
    char *workdir;
    struct share *shares; /* Outer ones first. */
    size_t share_count;
    struct view_link *links;
    size_t link_count;
    struct view_guard *guards;
    size_t guard_count;
    char **devices;
    size_t device_count;
};

/* Starts a view with the system's folders, a home in memory, and the working folder: `named`, or
 * the current one. */
int view_start(struct view *view, const char *named, const struct user_account *account,
               struct error *error);

/* For --ro and --rw. In the working folder, a writable path need not exist yet. */
int view_share(struct view *view, const char *path, enum share_mode mode, struct error *error);

/* The path has no links. Of two shares with one path, the later replaces the earlier. */
struct share *view_add(struct view *view, const char *path, enum share_mode mode,
                       enum share_reason reason);

/* `real` is where `path` leads. */
void view_add_device(struct view *view, const char *path, const char *real);

/* For --hide. What is shared by name below a hidden folder still shows. */
int view_hide(struct view *view, const char *path, struct error *error);

/* Whether the path lies in one of the folders, such as /tmp, that each sandbox has in memory. */
bool view_is_temporary(const char *path);

/* Fails for a path that follows a link in the working folder: an earlier run may have planted it.
 */
int view_refuse_planted(const struct view *view, const char *path, struct error *error);

/* Whether the folder is someone's home, or lies above one. */
bool view_holds_a_home(const char *folder, const struct user_account *account);

/* Makes the folder around the project read-only where it would be in memory, so that a write to
 * "../task" fails instead of being lost. */
void view_close_parent(struct view *view, const char *project);

/* A read-only share like /usr: the path is taken as it is, and not searched for sockets. */
void view_share_system(struct view *view, const char *path);

/* Shows a folder of the host, which has no link in its path, in place of the home in memory. */
void view_keep_home(struct view *view, const char *source);

/* Makes a link inside, unless the path lies in a share of the host's or behind another link. */
void view_link(struct view *view, const char *path, const char *target);

bool view_is_behind_link(const struct view *view, const char *path);

/* Guards the path both as it is spelled and where its links lead. */
void view_guard(struct view *view, const char *path, enum guard_kind kind);

/* The innermost share that shows a path of the host, at that path. The path has no links. */
const struct share *view_find(const struct view *view, const char *path);
bool view_is_writable(const struct view *view, const char *path);

void view_release(struct view *view);
