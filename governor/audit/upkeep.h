/* Flushing and checkpoints, which no verdict should wait for. */
#pragma once

#include "governor/audit/audit.h"

struct upkeep;

/* Sets `audit->upkeep`. */
int upkeep_start(struct audit *audit, sd_event *loop, struct error *error);

/* Flushes and writes a last checkpoint. Each of these takes NULL. */
void upkeep_stop(struct upkeep *upkeep);
int64_t upkeep_checkpoint_seq(const struct upkeep *upkeep);
const char *upkeep_problem(const struct upkeep *upkeep); /* Empty unless the last round failed. */
