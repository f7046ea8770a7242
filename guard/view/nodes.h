/* The kernel's names for the files of the view. While a file is open, its node stays that very
 * file. One that replaces it, as each `git status` outside may do to the index, gets a node of its
 * own. */
#pragma once

#include <stdint.h>

#include "guard/cover/place.h"

struct view_node {
    struct cover *cover;
    struct view_node *parent; /* NULL for a cover itself. */
    char *name;               /* NULL once it has been removed or replaced. */
    uint64_t references;      /* The kernel's, and one for each node in it. */
    mode_t type;
    int fd; /* The file that is open, or -1. */
    unsigned open_count;
    bool was_opened_to_write;
    bool is_written, is_truncated; /* Since it was last published. */
};

/* Counts a reference. `parent` is NULL for a cover. */
struct view_node *node_look_up(struct cover *cover, struct view_node *parent, const char *name,
                               const struct stat *status, bool is_text);
void node_forget(struct view_node *node, uint64_t count);

void node_remove(struct view_node *parent, const char *name);

/* Gives the node that was moved, if the kernel has one. */
struct view_node *node_move(struct view_node *parent, const char *name,
                            struct view_node *new_parent, const char *new_name);

/* The place of a node, or of the entry `name` in it. One with no name any more is hidden. */
struct place node_place(const struct view_node *node, const char *name, mode_t type);

void node_opened(struct view_node *node, int fd);
void node_closed(struct view_node *node);

/* Whether the node is open, and another file has its name by now. */
bool node_is_outdated(const struct view_node *node, const struct stat *status, bool is_text);
