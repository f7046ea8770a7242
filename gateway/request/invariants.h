/* What must hold of a request after every stage. One that breaks any of it is dropped. */
#pragma once

#include "gateway/request/request.h"

/* The first that is broken, in words; or NULL. `step` is what the stage gave. */
const char *request_broken_invariant(const struct request *request, enum step step);
