/* The pins that were asked for, which outlive the agent and a reboot. The agent writes the file;
 * `tower status` reads it while the agent is down. */
#pragma once

#include "common/state/intent.h"

/* A list of the params of `pin.set`. Without a file it is empty. */
int pin_file_read(const struct layout *layout, json_t **pins, struct error *error);

/* With an action, it also fills `intent`. */
int pin_file_write(const struct layout *layout, json_t *pins, const struct admin_action *action,
                   struct intent *intent, struct error *error);

/* The cgroup's folder, or the name of the interface or bridge. */
const char *pin_target(const json_t *pin);

/* What it allows: "127.0.0.1:8470, its own loopback", or "nothing". */
void pin_describe_allowed(struct buffer *out, const json_t *pin);

/* Both, as one phrase. */
void pin_describe(struct buffer *out, const json_t *pin);
