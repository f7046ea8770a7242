/* Git folders. One may hold more of them: modules/NAME for a submodule, worktrees/NAME for a linked
 * worktree. The rows of git-files.txt apply to the innermost. */
#pragma once

#include "common/files/git_link.h"
#include "guard/cover/place.h"

/* By git's own test, a little widened. */
bool is_git_folder(int folder);

/* Whether the folder is that of a worktree which a run has added. */
bool worktree_is_runs(const char *git_folder);

/* Sets the treatment of a place in a git folder, which is or is to be a `folder`, or else a file.
 */
void git_classify(struct place *place, bool folder);

/* Gives true if the run sees `text` in place of the host's file. `exclude` appends lines for a
 * git folder's info/exclude. */
typedef void git_excluder(const char *git_folder, struct buffer *text);
bool git_show(const struct place *place, git_excluder *exclude, struct buffer *text);

/* Reads what is to be the index at `path`. Gives what index_check() does. */
int git_read_index(int fd, const char *path, struct buffer *text);

/* For a checked file. -EPERM if the text is not harmless, and stays the run's own. */
int git_publish(const struct place *place, struct slice text);
