/* Keys arrive as files, never as arguments or variables. */
#pragma once

#include "common/base/error.h"
#include "common/base/secret.h"

#define KEYFILE_MAX ((size_t)32 * 1024)

/* Refuses a file that is missing, empty or open to others. Drops one trailing line end, and the
 * byte order mark that some editors write. */
int keyfile_read(const char *path, struct secret **key, struct error *error);

/* The same from a pipe or the like, whose mode says nothing. `name` is for messages. */
int keyfile_read_fd(int fd, const char *name, struct secret **key, struct error *error);

/* As keyfile_read(), for a file of 64 hex digits; gives the 32 bytes. */
int keyfile_read_hex(const char *path, struct secret **key, struct error *error);

/* Makes such a file with a random key, mode 0600. -EEXIST instead of overwriting. */
int keyfile_create_hex(const char *path, struct error *error);

/* For a service's own key, which it makes at its first start. */
int keyfile_read_or_make_hex(const char *path, struct secret **key, struct error *error);

/* The text of such a file. */
struct secret *keyfile_format_hex(const struct secret *key);

/* To be freed: `given` if it is not NULL, else the systemd credential `name`, else NULL. */
char *keyfile_locate(const char *given, const char *name);
