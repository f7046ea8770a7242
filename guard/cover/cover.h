/* A cover is a file or folder of the host that the run sees through the guard's file system. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

enum cover_kind {
    COVER_GIT,   /* A git folder. */
    COVER_HELD,  /* What the run writes there is kept aside. */
    COVER_FIXED, /* The run cannot write it. */
    COVER_ASIDE, /* ASIDE_INSIDE, where of the host's files only the lone ones show. */
};

struct cover {
    enum cover_kind kind;
    char *path; /* Where it was when it was covered. A run may move a folder above it. */
    int fd;
    bool is_folder;
    bool is_late;   /* Laid after the start, so the run may have a way in that leads under it. */
    bool is_pinned; /* It stays covered even when the run has emptied it. */
    char *spared;   /* A folder in it that the run reaches directly, for speed. May be NULL. */
};

/* The cover of what is at that path now, or NULL. */
struct cover *cover_find(const char *path);

/* Gives the cover that it has already, if it has one. NULL if it cannot be covered. */
struct cover *cover_add(enum cover_kind kind, const char *path, const char *spared);

/* By its name in the root of the guard's file system. */
struct cover *cover_named(const char *node);

/* A mount cannot be removed from inside. So once the run has emptied a covered folder, it is
 * exchanged for an empty one that the run can remove. */
void cover_lift(struct cover *cover);

void cover_show_aside(void);

/* Removes the links that stood in for files which only the run had. */
void covers_finish(void);
