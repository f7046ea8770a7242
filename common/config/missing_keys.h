#pragma once

#include "common/config/config.h"
#include "common/host/layout.h"

/* For root: the operator's providers that need a key and have none. NULL if vaultd does not say. */
json_t *missing_keys(const struct layout *layout, const struct config *config,
                     const struct operator_config *who);
