/* Carries the spool over a stop of the gateway. The file is a row of REFUSED frames, each of which
 * states its version. */
#pragma once

#include "common/error.h"
#include "common/layout.h"

/* Moves the file's contents into the spool. Gives a descriptor to save to, or a negative errno. */
int spool_file_restore(const struct layout *layout, struct error *error);

void spool_file_save(int fd);
