/* The one look that the guard gives to each thing in a shared folder: at the start, and whenever it
 * changes. What is the user's gets a cover. What is the run's gets disarmed. */
#pragma once

#include <stdbool.h>

#include "guard/base/author.h"

void examine_shares(enum author author);

/* A folder is examined with all that is in it. */
void examine(const char *path, enum author author);

/* For a folder that may have changed unseen. Subfolders that get a look of their own are left out.
 */
void examine_again(const char *path, enum author author);

/* A quick test that most files fail. Those need no look. */
bool examine_cares_for(const char *path, enum author author);

/* Does what is best done once for many changes. */
void examine_finish_batch(void);
