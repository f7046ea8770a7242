/* Patterns in which "*" stands for any text. Neither function backtracks further than one star. */
#pragma once

#include "common/base/slice.h"

/* Empty text matches no pattern that has a star. */
bool glob_matches(struct slice glob, struct slice text);

/* Here "*" stays within a segment, and "**" stands for any number of segments. */
bool glob_matches_path(struct slice glob, struct slice path);
