/* The pins that were asked for, which outlive the agent and a reboot. The agent writes the file;
 * `tower status` reads it while the agent is down. */
#pragma once

#include "common/error.h"
#include "common/layout.h"
#include "common/text.h"

/* A list of the params of `pin.set`. Without a file it is empty. */
int pin_file_read(const struct layout *layout, json_t **pins, struct error *error);
int pin_file_write(const struct layout *layout, json_t *pins, struct error *error);
