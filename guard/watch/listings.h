/* The entries of a folder that the guard must look at: its subfolders, and names that matter. They
 * are remembered between runs, so that a start costs one lstat() for a folder and none for a file.
 */
#pragma once

#include <sys/stat.h>

#include "common/base/buffer.h"

void listings_load(void);
void listings_save(void);

/* Appends the names, each with a NUL behind it. */
int listing_read(int folder, struct buffer *names);
int listing_recall(const char *path, const struct stat *status, struct buffer *names);

bool name_matters(const char *name);

/* Whether the folder's next change is sure to give it another ctime. */
bool ctime_is_settled(const struct stat *status);
