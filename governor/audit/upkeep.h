/* All that the log needs done, and that no verdict should wait for. */
#pragma once

#include "governor/audit/audit.h"

struct upkeep;

/* Sets `audit->upkeep`. */
int upkeep_start(struct audit *audit, sd_event *loop, struct error *error);

/* Flushes and writes a last checkpoint. Each of these takes NULL. */
void upkeep_stop(struct upkeep *upkeep);
int64_t upkeep_checkpoint_seq(const struct upkeep *upkeep);
