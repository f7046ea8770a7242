/* Decides what becomes of the run's writes to a path. */
#pragma once

#include "guard/cover/place.h"

/* `type` is what the run is about to make there, such as S_IFDIR, or 0 for what is there. */
struct place place_at(struct cover *cover, const char *inner, mode_t type);
