/* A service that runs may still refuse all, or lose data. */
#pragma once

#include "common/base/text.h"

/* The worst that a service's answer to `status` tells of, with the remedy; or NULL. */
const char *trouble_in(const json_t *status);
