/* Keeps the governor's memory and the database in step, by exchanges (exchange.h).
 *
 * A write of records is an exchange of its own. Counters and the heartbeat wait for the next
 * routine one. With a shared database those never stop, and the store is available only while they
 * succeed: a host that cannot hear of a revocation must not go on allowing. */

#include <sys/param.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "governor/store/records.h"
#include "governor/store/state.h"

#define COUNTER_INTERVAL (50 * MSEC)
#define POLL_INTERVAL (150 * MSEC)
#define RETRY_INTERVAL (250 * MSEC)
#define STALENESS_LIMIT (2 * SECOND)
#define FRESH_FOR (500 * MSEC)
#define PURGE_INTERVAL MINUTE

static void set_available(struct store *store, bool available)
{
    if (available == store->available)
        return;
    store->available = available;
    if (store->watcher.on_availability)
        store->watcher.on_availability(store->watcher.context, available);
}

static void note_problem(struct store *store, const struct error *problem)
{
    if (strcmp(problem->message, store->problem.message) != 0)
        log_error("The store has failed. %s", problem->message);
    store->problem = *problem;
    if (store_is_shared(store)) /* Nobody else changes SQLite, so memory is still right. */
        set_available(store, false);
}

static void check_staleness(void *context)
{
    struct store *store = context;
    uint64_t age = clock_monotonic() - store->last_success;
    struct error problem;

    if (age < STALENESS_LIMIT) {
        alarm_set(&store->staleness, STALENESS_LIMIT - age);
    } else if (store->available) {
        error_format(&problem, ETIMEDOUT, "", "PostgreSQL has stopped answering.");
        note_problem(store, &problem);
    }
}

static void take_in(struct store *store, const struct exchange *exchange)
{
    if (store->problem.message[0])
        log_info("The store is back.");
    store->problem.message[0] = '\0';
    store->self.id = exchange->node_id;
    store->last_success = clock_monotonic();
    store->sure_time = exchange->sure_time;
    store->loaded = true;
    records_report(buffer_slice(&exchange->records_in), &store->watcher);
    tally_merge(&store->tally, buffer_slice(&exchange->counters_in), store->self.id);
    if (store_is_shared(store))
        alarm_set(&store->staleness, STALENESS_LIMIT);
    set_available(store, true);
}

static void finish_exchange(struct job *job)
{
    struct exchange *exchange = (struct exchange *)job;
    struct store *store = exchange->store;

    if (buffer_len(&exchange->records_out) || buffer_len(&exchange->counters_out))
        store->write_count++;
    if (job->status < 0) {
        tally_retry(&store->tally, buffer_slice(&exchange->counters_out));
        note_problem(store, &job->error);
    } else {
        take_in(store, exchange);
    }
    if (job->status == 0 && exchange->stale)
        job->status = error_set(&job->error, ESTALE, "Someone else changed it meanwhile.");
    if (exchange->done)
        exchange->done(exchange->context, job->status, &job->error);
    exchange_free(exchange);
}

static struct exchange *new_exchange(struct store *store, store_done_fn done, void *context)
{
    struct exchange *exchange = exchange_new(&store->replica);

    exchange->job.done = finish_exchange;
    exchange->store = store;
    exchange->done = done;
    exchange->context = context;
    return exchange;
}

/* After a quiet spell the exchange is at once, so that a lone request's usage is safe at once. */
static void exchange_soon(struct store *store)
{
    uint64_t elapsed = clock_monotonic() - store->last_exchange;

    if (!store->exchanging && !store->problem.message[0])
        alarm_set(&store->next_exchange,
                  elapsed < COUNTER_INTERVAL ? COUNTER_INTERVAL - elapsed : 0);
}

static void schedule_next(void *context, int status, const struct error *error)
{
    struct store *store = context;

    (void)error;
    store->exchanging = false;
    if (status < 0)
        alarm_set(&store->next_exchange, RETRY_INTERVAL);
    else if (store->tally.changed_count || !store->next_heartbeat)
        exchange_soon(store);
    else
        alarm_set(&store->next_exchange,
                  store_is_shared(store) ? POLL_INTERVAL : NODE_HEARTBEAT_INTERVAL);
}

static char *describe_host(const struct store *store)
{
    AUTO(json_decref) json_t *report = json_copy(store->report) ?: json_object();

    if (store->damage.message[0])
        json_object_set_new(report, "damage", text_to_json(slice_of(store->damage.message)));
    return json_dumps(report, JSON_COMPACT);
}

static bool is_due(uint64_t *next, uint64_t now, uint64_t interval)
{
    if (now < *next)
        return false;
    *next = now + interval;
    return true;
}

static void exchange_routinely(void *context)
{
    struct store *store = context;

    if (store->exchanging)
        return;

    struct exchange *exchange = new_exchange(store, schedule_next, store);
    uint64_t now = store->last_exchange = clock_monotonic();

    /* Until its stored counters are read, this host does not know its totals. */
    if (store->loaded) {
        tally_take_changes(&store->tally, &exchange->counters_out);
        if (is_due(&store->next_heartbeat, now, NODE_HEARTBEAT_INTERVAL))
            exchange->report = describe_host(store);
        if ((exchange->purge = is_due(&store->next_purge, now, PURGE_INTERVAL)))
            tally_forget_expired(&store->tally, store_sure_time(store));
    }
    store->exchanging = true;
    lane_submit(store->writer, &exchange->job);
}

static void note_start(void *context, int status, const struct error *error)
{
    struct job *outcome = context;

    outcome->status = status;
    outcome->error = *error;
}

int store_start(struct store *store, sd_event *loop, const struct store_watcher *watcher,
                struct error *error)
{
    struct job first = {0};
    int status = store_open_lanes(store, loop, error);

    if (status == 0)
        status = alarm_init(&store->next_exchange, loop, exchange_routinely, store, error);
    if (status == 0)
        status = alarm_init(&store->staleness, loop, check_staleness, store, error);
    if (status < 0)
        return status;

    store->watcher = *watcher;
    lane_submit(store->writer, &new_exchange(store, note_start, &first)->job);
    lane_drain(store->writer);
    if (first.status == -EPROTONOSUPPORT || (first.status < 0 && !store_is_shared(store))) {
        *error = first.error;
        return first.status;
    }
    alarm_set(&store->next_exchange, 0);
    return store_is_shared(store) ? 0 : patrol_start(store, loop, error);
}

static void leave_to_caller(struct job *job)
{
    (void)job;
}

int store_attach(struct store *store, sd_event *loop, struct error *error)
{
    int status = store_open_lanes(store, loop, error);

    if (status < 0)
        return status;

    struct exchange *exchange = exchange_new(&store->replica);

    exchange->job.done = leave_to_caller;
    exchange->join_only = true;
    lane_submit(store->writer, &exchange->job);
    lane_drain(store->writer);
    status = exchange->job.status;
    *error = exchange->job.error;
    store->self.id = exchange->node_id;
    store->available = status == 0;
    exchange_free(exchange);
    return status;
}

void store_stop(struct store *store)
{
    alarm_release(&store->next_exchange);
    alarm_release(&store->staleness);
    patrol_stop(TAKE_PTR(store->patrol));
    lane_drain(store->writer);
    if (store->available && store->tally.changed_count)
        exchange_routinely(store);
    lane_drain(store->writer);
}

static int refuse(struct job *job, struct db *db)
{
    (void)db;
    return job->status;
}

static void finish_refused(struct job *job)
{
    struct exchange *exchange = (struct exchange *)job;

    if (exchange->done)
        exchange->done(exchange->context, job->status, &job->error);
    exchange_free(exchange);
}

void store_write(struct store *store, const struct record *records, size_t count,
                 store_done_fn done, void *context)
{
    struct exchange *exchange = new_exchange(store, done, context);

    if (!store->available) {
        /* Rather than queue behind a writer that may be stuck. */
        exchange->job = (struct job){refuse, finish_refused, -ENOTCONN, store->problem};
        lane_submit(store->keeper, &exchange->job);
        return;
    }
    for (size_t i = 0; i < count; i++)
        records_pack(&exchange->records_out, &records[i]);
    lane_submit(store->writer, &exchange->job);
}

void store_counter_add(struct store *store, struct slice key, int64_t amount, uint64_t expires)
{
    bool first_change = store->tally.changed_count == 0;

    tally_add(&store->tally, key, amount, expires);
    if (first_change)
        exchange_soon(store);
}

int64_t store_counter(const struct store *store, struct slice key)
{
    return tally_sum(&store->tally, key);
}

void store_counters_each(const struct store *store, struct slice prefix,
                         void (*visit)(void *context, struct slice key, int64_t sum), void *context)
{
    tally_each(&store->tally, prefix, visit, context);
}

void store_report(struct store *store, json_t *report)
{
    if (!json_equal(report, store->report)) {
        store->next_heartbeat = 0;
        exchange_soon(store);
    }
    json_decref(store->report);
    store->report = json_deep_copy(report);
}

bool store_is_fresh(const struct store *store)
{
    return store->available &&
           (!store_is_shared(store) || clock_monotonic() - store->last_success < FRESH_FOR);
}

uint64_t store_sure_time(const struct store *store)
{
    uint64_t since = clock_monotonic() - store->last_success;

    return store->loaded ? MIN(store->sure_time + since, clock_realtime()) : 0;
}
