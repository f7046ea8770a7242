/* Keys arrive as files, never as arguments or variables. */
#pragma once

#include "common/error.h"
#include "common/secret.h"

/* Refuses a file that is missing, empty or open to others. Drops one trailing line end. */
int keyfile_read(const char *path, struct secret **key, struct error *error);

/* The same, for a file of 64 hex digits; gives the 32 bytes. */
int keyfile_read_hex(const char *path, struct secret **key, struct error *error);

/* Makes such a file with a random key, mode 0600. -EEXIST instead of overwriting. */
int keyfile_create_hex(const char *path, struct error *error);

/* `given` if it is not NULL, else the systemd credential `name` if there is one, else NULL. */
char *keyfile_locate(const char *given, const char *name);
