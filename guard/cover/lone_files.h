/* A lone file is shared for writing without its folder. A mount on it could not be replaced, which
 * is how most programs save. So inside it is a link into the view, and what a program puts in that
 * link's place is written to the host's file. */
#pragma once

#include "common/base/error.h"

int lone_files_watch(struct error *error);

/* Readable when lone_files_save() has work. -1 if there are none. */
int lone_files_descriptor(void);
void lone_files_save(void);

void lone_files_finish(void);
