/* Makes a git folder harmless that the run can write directly. What git would obey is taken aside,
 * and a link or an include takes its place that works inside and leads nowhere on the host. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Whether git could run something because of that file, or write through it. */
bool disarm_is_needed(const char *git_folder, const char *path);

/* A file, or a folder with all that is in it. */
void disarm_entry(const char *git_folder, const char *path);

/* The files that git obeys, as far as they have changed since that time. */
void disarm_folder(const char *git_folder, struct timespec since);

/* For the run's end, as git inside reads the same file and would stop at a gate too. */
void disarm_gate_remotes(const char *git_folder);

/* For when no run needs those links any more. */
void disarm_remove_links(void);
