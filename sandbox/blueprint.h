/* The blueprint is the caller's plan of what the run sees; cli/run/blueprint.c writes it.
 * It is carried out with the user's rights, and so can show the run nothing that they lack. */
#pragma once

#include "sandbox/run.h"
#include "sandbox/stage.h"

int blueprint_build(struct stage *stage, struct kept_run *run, struct error *error);
