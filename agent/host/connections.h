/* The TCP connections that a cgroup had before it was pinned. The walls stop their packets anyway;
 * cutting them tells their owners so at once. */
#pragma once

#include "agent/base/spec.h"

/* Aborts those in the host's network namespace that the pin does not allow. */
int connections_cut(const struct spec *spec);
