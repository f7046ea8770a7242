/* Accepts connections on the main thread, applies the limits, and hands them to the workers. */
#pragma once

#include <systemd/sd-event.h>

#include "common/error.h"
#include "common/text.h"

/* Takes over `fd`, and replaces the sandbox's listener if it has one. An empty `sandbox` stands
 * for the shared listener. */
int listener_add(sd_event *loop, const char *sandbox, const char *operator_name, int fd,
                 struct error *error);

void listener_remove(const char *sandbox);
void listeners_close(void);

/* [{sandbox, connections}] */
json_t *listeners_describe(void);
