/* The inside of a store, for this folder and for the audit log, which shares its connections. */
#pragma once

#include "governor/store/alarm.h"
#include "governor/store/exchange.h"
#include "governor/store/patrol.h"
#include "governor/store/tally.h"

struct store {
    struct db_target target;
    char *folder;
    char *url, *password_file, *configured_name; /* As configured; each may be NULL. */
    struct node self;

    struct lane *writer;       /* Every write, so that none waits for another's lock. */
    struct lane *keeper;       /* Flushing, and other upkeep that must not hold up the writer. */
    struct lane *reader;       /* Queries. */
    struct lane *users_reader; /* Those of users, which must not hold up the others. */
    struct lane *reporter;     /* Runs' reports, for which a command waits to exit. */

    struct store_watcher watcher;
    struct replica replica;
    struct tally tally;
    json_t *report;

    struct alarm next_exchange, staleness;
    uint64_t last_exchange, last_success, next_heartbeat, next_purge; /* Monotonic. */
    bool exchanging, loaded, available;
    struct error problem; /* Of the last exchange; empty if it succeeded. */

    uint64_t sure_time; /* At `last_success`. */
    struct patrol *patrol;
    struct error damage; /* What the patrol has found; empty if nothing. */

    uint64_t write_count; /* Of records and counters, so that upkeep knows when to flush. */
};

/* In place of store_start(), for reading the log: no records, counters or heartbeat. */
int store_attach(struct store *store, sd_event *loop, struct error *error);

/* Makes the node's identity and the lanes. */
int store_open_lanes(struct store *store, sd_event *loop, struct error *error);

/* Stops exchanges, after a last one. */
void store_stop(struct store *store);
