/* What `tower run` shares with this run. A path here is the host's, absolute and without links,
 * unless its name says "inside". */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "common/base/error.h"

enum reach { REACH_NONE, REACH_READ, REACH_WRITE };

struct guarded_share {
    char *path, *inside;
    enum reach reach;    /* REACH_NONE for what is hidden. */
    bool named;          /* By --ro or --rw, which lifts the guard from that very path. */
    bool is_lone;        /* See lone_files.h. */
    bool has_own_folder; /* A lone file's, which is in memory and made for it alone. */
    bool project;        /* Searched for secrets although it is read-only. */
    bool is_gone;
};

struct guard_plan {
    struct guarded_share *shares;
    size_t share_count;
    char *workdir, *top; /* `top` is the work tree that holds the working folder, or that folder. */
    char *git_folder;    /* That work tree's own. NULL if there is none. */
    char *state;         /* The project's private folder. */
    char *user_home;     /* For "~" in git's configuration. */
    char **git_configs;  /* The system's and the user's. */
    size_t git_config_count;
    struct timespec started;
};

extern struct guard_plan plan;

int plan_read(int fd, struct error *error);

/* The innermost one that holds the path, or NULL. */
const struct guarded_share *plan_share(const char *path);
enum reach plan_reach(const char *path);

/* For a hidden or read-only path that the user has removed, and the run has made anew. */
void plan_drop_exceptions(const char *path);

/* Whether it lies in the run's home, which is all the run's own and appears elsewhere inside. */
bool plan_is_home(const char *path);

/* Whether a share or an exception lies at the path or below it. */
bool plan_has_share_in(const char *path);

/* Between the two names of a path. The first gives NULL for one that is not writable. */
char *plan_to_host(const char *inside);
char *plan_to_inside(const char *path);
