/* The guard's file system, whose root holds the covers. It is served with the user's rights. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

int server_open(struct error *error);

/* Answers a request, if one is waiting. Gives false once the file system is gone. */
bool server_step(void);
