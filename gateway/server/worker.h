/* The threads that serve connections. Each has its own loop, links and pools; a connection stays
 * with the one that it was given to. These functions are for the main thread. */
#pragma once

#include "gateway/links/link.h"
#include "gateway/request/query.h"

/* With `count` 0, one for each processor that the gateway may use. The addresses must last. */
int workers_start(size_t count, const struct link_address *governor,
                  const struct link_address *vault, struct error *error);

size_t workers_count(void);

/* Gives the connection to the worker that has the fewest. */
void workers_assign(const struct arrival *arrival);
void workers_assign_query(struct query *query);

/* Has each let go of the previous configuration, and of connections that were pooled under it. */
void workers_refresh(void);

/* Has each close its connections as their requests end. */
void workers_finish(void);

/* Closes every connection, reports the outcomes, and waits for the threads. */
void workers_stop(void);
