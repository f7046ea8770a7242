/* Takes up each configuration that is put in force. */
#pragma once

#include "common/config/follower.h"
#include "governor/state/governor.h"

/* Sets the first policy. */
int reload_start(struct governor *governor, struct error *error);
