/* Puts a configuration in force in all running services, or in none. */
#pragma once

#include "common/config/config.h"

/* Reads tower.yaml, and prints what is valid in it but unlikely to work. */
int load_with_warnings(const struct layout *layout, struct config **config, struct error *error);

/* Gives the number of services that took it. */
int apply_to_services(const struct config *config, const struct layout *layout,
                      struct error *error);

/* The same, unless exactly this configuration is in force already. */
int apply_if_changed(const struct config *config, const struct layout *layout, struct error *error);
