/* What the governor keeps: in SQLite for one host, in PostgreSQL for several.
 *
 * Decisions never wait for the database. The governor holds tokens, grants and approvals in
 * memory, and the store keeps that copy current: it reports every record at the start, and then
 * every change, whichever host made it. Writes run on a thread. Every function here is called on
 * the event loop, and every callback runs there. */
#pragma once

#include <systemd/sd-event.h>

#include "common/config/store.h"
#include "common/host/layout.h"

struct store;

/* A JSON value under a kind ("token", "grant", "approval") and a key, both printable text. */
struct record {
    const char *kind, *key;
    json_t *value;    /* NULL: removed. */
    uint64_t expires; /* Wall clock, or 0 for never. Some time past it, it is dropped unreported. */
    uint64_t revision; /* Set by the store. It rises with every change. */
};

struct store_watcher {
    void *context;

    /* In the order of their revisions. Another host's change arrives within half a second. The
     * removal of a record that was never reported may be among them. */
    void (*on_record)(void *context, const struct record *record);

    /* store_available() has changed. May be NULL. */
    void (*on_availability)(void *context, bool available);
};

/* As root: reads the password and loads the database's library. Copies what it keeps. */
int store_new(const struct store_config *config, const struct layout *layout, struct store **store,
              struct error *error);

/* After privileges are dropped: migrates the schema and reports every record. A database that
 * cannot be reached is no error: the store starts unavailable and keeps trying. */
int store_start(struct store *store, sd_event *loop, const struct store_watcher *watcher,
                struct error *error);

/* For service_filter_syscalls(); NULL-ended. */
const char *const *store_syscalls(const struct store *store);

/* For a reload: refuses a `store` section that differs from the one in use. */
int store_check_config(const struct store *store, const struct store_config *config,
                       struct error *error);

/* Finishes the writes that wait, and runs their callbacks. */
void store_free(struct store *store);
DEFINE_AUTO(struct store *, store_free)

/* False while the records in memory may be stale. Nothing may be allowed then. */
bool store_available(const struct store *store);

/* Whether another host's revocation would have been heard of by now. */
bool store_is_fresh(const struct store *store);

/* Whether the records have been reported at all. */
bool store_is_loaded(const struct store *store);

/* See sure_clock.h. 0 until the store is loaded. */
uint64_t store_sure_time(const struct store *store);

bool store_is_shared(const struct store *store);
const char *store_node_name(const struct store *store); /* This host, as the fleet knows it. */
const char *store_node_id(const struct store *store);   /* Unique, which the name need not be. */

/* `error` is set if `status` is negative. */
typedef void (*store_done_fn)(void *context, int status, const struct error *error);

/* Writes all of the records or none, and copies them first. A record whose `revision` is not 0 is
 * written only if the stored one still has that revision; otherwise the status is -ESTALE.
 * on_record() sees all changes so far before `done`, which may be NULL and never runs within this
 * call. For a change that has a row, see audit_change_begin(). */
void store_write(struct store *store, const struct record *records, size_t count,
                 store_done_fn done, void *context);

/* Counters are sums over all hosts, under keys of printable text such as
 * "tokens/2026-01-31/default/anthropic". Adding and reading touch memory only. An addition is
 * stored within 100 ms, and is in the other hosts' sums within half a second. */
void store_counter_add(struct store *store, struct slice key, int64_t amount, uint64_t expires);
int64_t store_counter(const struct store *store, struct slice key);
void store_counters_each(const struct store *store, struct slice prefix,
                         void (*visit)(void *context, struct slice key, int64_t sum),
                         void *context);

/* Replaces what this host's heartbeat says: {pins, sandboxes, vault}. Copies it. */
void store_report(struct store *store, json_t *report);

/* {backend, node, available, error?, damage?} */
json_t *store_status(const struct store *store);
