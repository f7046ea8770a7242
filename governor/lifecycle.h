/* Puts the governor together, and takes it apart. */
#pragma once

#include "governor/state/governor.h"

/* As root, with the layout and the options set: reads the configuration and keys, and binds. */
int governor_open(struct governor *governor, struct error *error);

/* After privileges are dropped: opens the store. */
int governor_start(struct governor *governor, struct error *error);

/* Also after either has failed. */
void governor_close(struct governor *governor);
