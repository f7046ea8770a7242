#include "governor/audit/inquiry.h"

#include "common/memory.h"

static int work(struct job *job, struct db *db)
{
    struct inquiry *inquiry = (struct inquiry *)job;

    db_begin(db, DB_READ);
    inquiry->answer(inquiry, db);
    return db_end(db, &job->error);
}

static void submit(struct inquiry *inquiry)
{
    const struct audit *audit = inquiry->audit;

    inquiry->self = audit->store->self;
    inquiry->has_checkpoint = audit->has_checkpoint;
    inquiry->relies_on = 0;
    checkpoint_copy(&inquiry->chain, &audit->chain);
    lane_submit(audit->store->reader, &inquiry->job);
}

static void finish(struct job *job)
{
    struct inquiry *inquiry = (struct inquiry *)job;
    struct rpc_call *call = inquiry->call;
    AUTO(json_decref) json_t *result = TAKE_PTR(inquiry->result);

    if (inquiry->relies_on > inquiry->chain.anchor.seq &&
        inquiry->relies_on <= inquiry->audit->chain.anchor.seq) {
        submit(inquiry);
        return;
    }
    if (job->status < 0)
        call->error = job->error;
    else
        call->result = TAKE_PTR(result);
    rpc_finish(call, job->status);
    auto_checkpoint_release(&inquiry->chain);
    free(inquiry);
}

/* A log that cannot be written can still be read. */
static void on_stored(void *context, int status, uint64_t seq)
{
    (void)status, (void)seq;
    submit(context);
}

int inquiry_start(struct audit *audit, struct rpc_call *call, answer_fn answer)
{
    struct filter filter = {0};
    int status = filter_read(&filter, call);

    if (status < 0)
        return status;
    if (!store_available(audit->store))
        return error_set_code(&call->error, ENOTCONN, "store_unavailable", "%s",
                              audit->store->problem.message);

    struct inquiry *inquiry = NEW(struct inquiry);

    *inquiry = (struct inquiry){
        .job = {work, finish}, .audit = audit, .call = call, .answer = answer, .filter = filter};
    if (!audit->filling) {
        submit(inquiry);
        return RPC_LATER;
    }
    /* Not for the panel or `--follow`: they ask again and again, which would undo the folding. */
    if (call->role != ROLE_PANEL && !json_object_get(call->params, "cursor"))
        queue_folds(audit);
    queue_outcomes(audit);
    queue_row(audit, NULL, (struct entry){.stored = on_stored, .context = inquiry});
    audit_commit(audit);
    return RPC_LATER;
}

static bool is_wanted(const struct inquiry *inquiry, struct db *db, const struct node *node)
{
    const char *wanted = inquiry->filter.node;

    if (!db_is_shared(db) && node->id != inquiry->self.id)
        return false;
    return !wanted || !strcmp(wanted, node->name) || !strcmp(wanted, node->uid);
}

size_t inquiry_extents(const struct inquiry *inquiry, struct db *db, struct node_list *nodes,
                       struct extent **extents)
{
    size_t count = 0;

    nodes_read(db, nodes);
    for (struct node *node = nodes->nodes; node < nodes->nodes + nodes->count; node++) {
        bool is_self = node->id == inquiry->self.id;

        if (is_self)
            *node = inquiry->self;
        if (is_wanted(inquiry, db, node))
            *ARRAY_PUSH(*extents, count) =
                extent_read(db, node, is_self ? inquiry->chain.anchor.seq : 0);
    }
    return count;
}

static void describe_hosts(struct inquiry *inquiry, struct db *db)
{
    inquiry->result = json_pack("{s:o}", "hosts", nodes_describe(db, inquiry->self.id));
}

int audit_method_hosts(struct audit *audit, struct rpc_call *call)
{
    return inquiry_start(audit, call, describe_hosts);
}
