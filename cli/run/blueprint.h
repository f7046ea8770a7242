/* The view as JSON, for the run's mounter (sandbox/blueprint.c) and its guard:
 *
 *   {"workdir", "home", "state",
 *    "shares": [{"path", "source"?, "mode", "system", "seeds"?: {NAME: text}}],
 *    "links": [{"path", "target"}], "files": [{"path", "text", "program"?}],
 *    "guards": [{"path", "kind"}]}
 *
 * Paths and texts are as path_to_json() makes them. */
#pragma once

#include "cli/run/plan.h"

/* Gives a file that holds it. */
int blueprint_write(const struct plan *plan, struct error *error);
