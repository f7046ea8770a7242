/* A place is one path in a cover, and what becomes of the run's writes to it. */
#pragma once

#include "common/files/beneath.h"
#include "guard/cover/cover.h"

enum treatment {
    AS_OPEN,    /* They go to the host. */
    AS_DATA,    /* The same, but they make no link and no program. */
    AS_HELD,    /* They are kept aside. The run sees the newer of the two. */
    AS_PRIVATE, /* The same, and the run never sees the host's. */
    AS_CHECKED, /* Held, and given to the host once `row` accepts the text. */
    AS_CONFIG,  /* See git/config_view.h. */
};

struct place {
    struct cover *cover;
    char *inner;  /* From the cover; "" for the cover itself. */
    char *path;   /* On the host. */
    char *stored; /* In the folder of what is kept aside. */
    enum treatment treatment;
    struct row *row;
    bool fixed, hidden; /* Read-only; absent. */
    bool is_git_folder;
    bool is_index;      /* It is only ever replaced, by a text that git/index.h accepts. */
    bool is_index_lock; /* Held, with an empty file on the host for the user's git to wait on. */
    bool is_lone;       /* See lone_files.h. It stays a plain file. */
};

void place_release(struct place *place);

static inline void auto_place_release(struct place *place)
{
    place_release(place);
}

static inline bool place_is_hosts(const struct place *place)
{
    return place->treatment == AS_OPEN || place->treatment == AS_DATA;
}
