/* A service in a container cannot notify the host, so its socket is asked instead. */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "common/layout.h"

bool readiness_check(const struct layout *layout, enum service service);
int readiness_await(const struct layout *layout, enum service service, uint64_t limit,
                    struct error *error);

/* The service answers, and from outside any container. */
bool readiness_on_host(const struct layout *layout, enum service service);
