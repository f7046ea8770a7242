/* What the kernel tells of changes in the shared folders, by fanotify(7). Each folder needs a mark.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Fails on a file system that cannot be watched. With `each_write`, a write is told of at once, and
 * not only when its file is closed. */
int events_watch(int folder, const char *path, bool each_write);
void events_watch_each_write(const char *path);

/* Examines all that has changed. */
void events_take(void);

/* Call it when a wait for events ends: it shows that none was waiting until a moment ago. */
void events_were_awaited(void);

/* No event that is being examined is older than this. */
struct timespec events_since(void);
