/* Accepts connections and queries on the main thread, applies the limits, and hands them to the
 * workers. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/capture.h"

/* Takes over `doors`, of which all but the first may be -1, and replaces the sandbox's if it has
 * any. An empty `sandbox` stands for the shared listener. */
int listener_add(sd_event *loop, const char *sandbox, const char *operator_name,
                 int doors[static DOOR_COUNT], struct error *error);

void listener_remove(const char *sandbox);
void listeners_close(void);

/* [{sandbox, connections}] */
json_t *listeners_describe(void);
