#pragma once

#include "common/host/layout.h"

/* `tower-governor --explain JSON`: what policy.explain would answer if tower.yaml were in force,
 * with no grant and nothing used. Prints {result} or {error, code}, and gives main() its exit
 * status. */
int explain_from_file(const struct layout *layout, const char *params);
