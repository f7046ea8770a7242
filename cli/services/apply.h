/* Puts a configuration in force in all running services, or in none. */
#pragma once

#include "common/config/config.h"

/* Gives the number of services that took it. */
int apply_to_services(const struct config *config, const struct layout *layout,
                      struct error *error);

/* The same, unless exactly this configuration is in force already. */
int apply_if_changed(const struct config *config, const struct layout *layout, struct error *error);
