/* The agent stays root, with only the capabilities that its work takes. */
#pragma once

#include "common/base/error.h"

/* Call it before starting any thread. */
int privileges_reduce(struct error *error);
