/* A service in a container cannot notify the host, so its socket is asked instead. */
#pragma once

#include <stdint.h>

#include "common/host/layout.h"

/* Asks at least once. */
bool readiness_await(const struct layout *layout, enum service service, uint64_t limit);

/* The service answers, and from outside any container. */
bool readiness_on_host(const struct layout *layout, enum service service);
