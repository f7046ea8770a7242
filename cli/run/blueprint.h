/* The view as JSON, for the run's mounter (sandbox/blueprint.c) and its guard:
 *
 *   {"workdir", "home", "state", "top", "git_folder"?, "git_configs": [path],
 *    "shares" and "unmounted": [{"path", "source"?, "mode", "named", "project", "lone",
 *                                "has_own_folder", "seeds"?: {NAME: text}}],
 *    "links": [{"path", "target"}], "files": [{"path", "text", "program"?}],
 *    "guards": [{"path", "kind"}]}
 *
 * Paths and texts are as path_to_json() makes them. */
#pragma once

#include "cli/run/plan.h"

/* Gives a file that holds it. */
int blueprint_write(const struct plan *plan, struct error *error);
