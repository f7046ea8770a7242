/* One DNS query of a runtime's. It is never sent on. If the governor says that some rule could
 * allow the name, the answer is a stand-in address; else the name does not exist. */
#pragma once

#include "gateway/dns/message.h"
#include "gateway/shared/origin.h"

/* The last query from a listener, so that the two of one lookup get one row. */
struct last_query {
    const struct origin *origin;
    uint64_t time;
    uint16_t type;
    char name[HOST_MAX + 1];
};

/* On the main thread. NULL if it has been answered already, or gets no answer. */
struct query *query_new(struct origin *origin, const union socket_address *sender,
                        struct slice message, struct last_query *last);

/* On a worker, which frees it in the end. */
void query_start(struct query *query);

void queries_close_all(void);
