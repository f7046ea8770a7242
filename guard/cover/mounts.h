/* The guard's orders to the sandbox's mounter. Until the command starts they are only gathered, so
 * that the folders can be surveyed while the sandbox is built. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/wire/guard_link.h"

/* `serve` answers one request to the view, and gives false once that is gone. */
void mounts_init(bool (*serve)(void));

/* `spared` may be NULL. */
void mounts_order(enum mount_order_kind kind, const char *path, const char *node,
                  const char *spared);

/* Calls `meanwhile` until it gives false or the sandbox is built. */
int mounts_await(bool (*meanwhile)(void), struct error *error);

/* A folder inside the sandbox, once it is built. */
int mounts_open(const char *path);

/* Gives the gathered orders, and lets the command start. */
int mounts_start(struct error *error);

bool mounts_have_started(void);
