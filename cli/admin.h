/* `admin.action` rows: who changed what. */
#pragma once

#include "common/layout.h"

/* The person behind the command: the user who called sudo, else the user who runs it. */
const char *admin_actor(void);

/* Records a change that was made, such as ("secret.set", "echo for default"). If the governor is
 * away, the row waits on disk for admin_deliver(). */
void admin_record(const struct layout *layout, const char *action, const char *subject);

/* Hands waiting rows to the governor, if it answers. */
void admin_deliver(const struct layout *layout);
