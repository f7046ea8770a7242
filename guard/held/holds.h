/* A path is held if the host obeys it, so that a run's changes to it must be kept aside. It is so
 * by its name (lists/autorun.txt), or because a repository points at it. */
#pragma once

#include <stddef.h>

#include "guard/git/pointers.h"

/* The length of the outermost held path that this one is or lies in; 0 if there is none. */
size_t held_length(const char *path);

/* The same question for the second reason alone. */
bool is_pointed_at(const char *path);

/* A quick test that most names fail. With such a name, only what lies in a held folder is held. */
bool may_be_held(const char *name);

/* Whether it lies where nobody opens a project. */
bool is_skipped(const char *path);

void hold_path(const char *path);

/* Holds and covers what the path leads to, and pins each link and folder on the way. Its context is
 * the cover of the git folder that points, or NULL. */
pointer_visitor hold_pointer;

bool is_pinned(const char *path);
