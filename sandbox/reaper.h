/* Process 1 of the sandbox. It drops every privilege, and then starts the run's command and those
 * of `tower exec`. When the run's command, its link or the keeper ends, so does every process. */
#pragma once

#include "sandbox/run.h"

/* `stage` becomes its root. The name of the working folder comes on `cue` once all is in place. */
_Noreturn void reaper_main(struct kept_run *run, int stage, int cue);
