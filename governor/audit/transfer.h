/* Copies this host's SQLite store into PostgreSQL, while its governor is stopped. The chain's MACs
 * do not depend on the database, so the copy verifies as the original did. */
#pragma once

#include "governor/store/store.h"

/* Neither store is started. Gives {rows, records}. Shows progress on standard error. */
int transfer(struct store *from, struct store *to, json_t **result, struct error *error);
