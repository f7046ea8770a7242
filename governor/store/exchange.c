#include "governor/store/exchange.h"

#include "common/base/memory.h"
#include "governor/store/records.h"
#include "governor/store/schema.h"
#include "governor/store/tally.h"

static int hand_over(struct exchange *exchange, struct db *db)
{
    const struct node *self = &exchange->replica->self;

    if (!buffer_len(&exchange->records_out) && !buffer_len(&exchange->counters_out) &&
        !exchange->report && !exchange->purge)
        return 0;
    db_begin(db, DB_WRITE);
    if (buffer_len(&exchange->records_out))
        exchange->stale = !records_write(db, buffer_slice(&exchange->records_out));
    if (buffer_len(&exchange->counters_out))
        tally_write(db, self->id, buffer_slice(&exchange->counters_out));
    if (exchange->report)
        node_beat(db, self, exchange->report, &exchange->replica->clock);
    if (exchange->purge) {
        records_purge(db, exchange->sure_time);
        tally_purge(db, self->id, exchange->sure_time);
    }
    return db_end(db, &exchange->job.error);
}

static int64_t revision_seen(const struct node_list *peers, const struct node *node)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->nodes[i].id == node->id && peers->nodes[i].revision <= node->revision)
            return peers->nodes[i].revision;
    return 0;
}

static void read_counters(struct exchange *exchange, struct db *db, const struct node_list *nodes)
{
    const struct replica *replica = exchange->replica;

    for (size_t i = 0; i < nodes->count; i++) {
        const struct node *node = &nodes->nodes[i];
        int64_t seen = revision_seen(&replica->peers, node);

        if (node->revision != seen && !(replica->loaded && node->id == replica->self.id))
            tally_read(db, node->id, seen, exchange->sure_time, &exchange->counters_in);
    }
}

static uint64_t read_records(struct exchange *exchange, struct db *db)
{
    uint64_t seen = exchange->replica->revision;

    db_select(db, "SELECT version, revision FROM meta", NULL, 0);

    const struct value *meta = db_next(db);

    if (!meta)
        return seen;

    uint64_t newest = meta[1].number;

    schema_check(db, &current_schema, meta[0].number);
    if (newest != seen) /* If it is lower, the database was restored from a backup. */
        records_read(db, newest > seen ? seen : 0, exchange->sure_time, &exchange->records_in);
    return newest;
}

static int bring_back(struct exchange *exchange, struct db *db)
{
    struct replica *replica = exchange->replica;
    AUTO(node_list_release) struct node_list nodes = {0};

    db_begin(db, DB_READ);

    uint64_t revision = read_records(exchange, db);

    nodes_read(db, &nodes);
    read_counters(exchange, db, &nodes);

    int status = db_end(db, &exchange->job.error);

    if (status < 0)
        return status;
    free(replica->peers.nodes);
    replica->peers = (struct node_list){TAKE_PTR(nodes.nodes), nodes.count};
    replica->revision = revision;
    replica->loaded = true;
    return 0;
}

static int read_clock(struct exchange *exchange, struct db *db)
{
    struct replica *replica = exchange->replica;

    if (!replica->clock.uptime) {
        db_begin(db, DB_READ);
        replica->clock = node_read_clock(db, &replica->self);
        if (db_end(db, &exchange->job.error) < 0)
            return db->status;
    }
    exchange->sure_time = sure_clock_read(&replica->clock, clock_realtime(), clock_uptime());
    return 0;
}

static int work(struct job *job, struct db *db)
{
    struct exchange *exchange = (struct exchange *)job;
    struct replica *replica = exchange->replica;
    int status =
        replica->joined ? 0 : node_join(db, &replica->self, &replica->self.id, &job->error);

    if (status == 0 && !exchange->join_only)
        status = read_clock(exchange, db) ?: hand_over(exchange, db) ?: bring_back(exchange, db);
    replica->joined = status == 0;
    exchange->node_id = replica->self.id;
    return status;
}

struct exchange *exchange_new(struct replica *replica)
{
    struct exchange *exchange = NEW(struct exchange);

    exchange->job.work = work;
    exchange->replica = replica;
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    buffer_release(&exchange->records_out);
    buffer_release(&exchange->counters_out);
    buffer_release(&exchange->records_in);
    buffer_release(&exchange->counters_in);
    free(exchange->report);
    free(exchange);
}
