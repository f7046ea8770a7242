/* The links on the way to a file, which realpath(3) follows and does not tell. */
#pragma once

#include "cli/view/view.h"

struct trail {
    struct view_link *links; /* Each `path` has no link above it. */
    size_t link_count;
    char *end; /* Has no links. On failure, the first step that is missing or closed. */
};

int trail_follow(struct trail *trail, const char *path);

/* Whether the path lies in the project or in a writable share, or one of the trail's links does. */
bool path_may_be_planted(const char *path, const struct view *view, const char *project);
bool trail_may_be_planted(const struct trail *trail, const struct view *view, const char *project);

void trail_release(struct trail *trail);

static inline void auto_trail_release(struct trail *trail)
{
    trail_release(trail);
}
