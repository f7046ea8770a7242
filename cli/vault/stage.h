/* Hands a key to a process or container that is starting: as a file of mode 0600, alone in a fresh
 * folder of mode 0700 on the memory-backed /run, away from any instance's logs and records.
 *
 * Mount the file alone and read-only. Unstage it once the receiver is ready, when it stops, and
 * after a failed start; whatever restarts the receiver stages the key again. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/slice.h"

#define KEY_STAGING_FOLDER "/run/tower-keys"

/* The file is called `name`; it and its folder belong to `owner`. `path` is absolute, and to be
 * freed. Sweeps first. */
int key_stage(const char *name, struct slice key, uid_t owner, char **path, struct error *error);

/* Removes the file and its folder; any process may. A mount of the file outlives its name, so the
 * file is emptied first. Absence is success, and any other path than a staged one is -EINVAL. */
int key_unstage(const char *path);

/* Unstages what was staged more than ten minutes ago, unless the process that staged it lives. */
void key_sweep(void);
