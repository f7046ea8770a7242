/* Reads through all of SQLite's file, a little at a time and round after round, so that damage is
 * found before someone needs the page. It leaves what it finds in the store's `damage`. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/error.h"

struct patrol;
struct store;

int patrol_start(struct store *store, sd_event *loop, struct error *error);
void patrol_stop(struct patrol *patrol); /* Takes NULL. */
