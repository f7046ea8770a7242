/* The git folders in the shares, whatever they are called. The user's are covered. The run's are
 * written directly, so that they can be moved and removed, and are disarmed at each change. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "guard/base/author.h"

/* For each folder, before its entries. */
void repository_examine_folder(const char *path, bool has_head, enum author author);

/* For each path. Gives false if it lies where the run cannot reach the host's files. */
bool repository_examine_entry(const char *path, enum author author);

/* Whether the path has just made a git folder of the one that it lies in. */
bool repository_is_completed_by(const char *path);

/* Whether it lies in a git folder. */
bool repository_is_part(const char *path);

/* The same, and the run reaches it only through the view. */
bool repository_view_holds(const char *path);

/* Puts gates before the remotes of those that the run made. */
void repositories_finish(void);
