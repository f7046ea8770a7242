#include "governor/audit/inquiry.h"

#include "common/base/memory.h"

#define WAITING_MAX 64 /* Of one user. */

static int work(struct job *job, struct db *db)
{
    struct inquiry *inquiry = (struct inquiry *)job;

    db_begin(db, DB_READ);
    inquiry->answer(inquiry, db);
    return db_end(db, &job->error);
}

static bool is_of_user(const struct inquiry *inquiry)
{
    return inquiry->call && inquiry->call->role == ROLE_USER;
}

static int refuse(struct job *job, struct db *db)
{
    (void)db;
    return error_set_code(&job->error, ECANCELED, "unavailable", "the governor is stopping");
}

static void submit(struct inquiry *inquiry)
{
    const struct audit *audit = inquiry->audit;

    /* Nobody may hold up a lane, or the governor's stop, with what will never be read. */
    if (audit->stopping || (inquiry->call && rpc_call_is_abandoned(inquiry->call)))
        inquiry->job.work = refuse;
    inquiry->self = audit->store->self;
    inquiry->has_checkpoint = audit->has_checkpoint;
    inquiry->relies_on = 0;
    inquiry->unfinished = false;
    inquiry->in_lane = true;
    checkpoint_copy(&inquiry->chain, &audit->chain);
    lane_submit(is_of_user(inquiry) ? audit->store->users_reader : inquiry->lane, &inquiry->job);
}

static void give_turn(struct audit *audit, uid_t user)
{
    struct inquiry *first;

    TAILQ_FOREACH(first, &audit->users_inquiries, turn)
        if (first->call->caller.uid == user)
            break;
    if (first && !first->in_lane)
        submit(first);
}

static void queue_up(struct inquiry *inquiry)
{
    if (!is_of_user(inquiry)) {
        submit(inquiry);
        return;
    }
    TAILQ_INSERT_TAIL(&inquiry->audit->users_inquiries, inquiry, turn);
    give_turn(inquiry->audit, inquiry->call->caller.uid);
}

static void finish(struct job *job)
{
    struct inquiry *inquiry = (struct inquiry *)job;
    struct audit *audit = inquiry->audit;

    inquiry->in_lane = false;
    if (is_of_user(inquiry)) {
        TAILQ_REMOVE(&audit->users_inquiries, inquiry, turn);
        give_turn(audit, inquiry->call->caller.uid);
    }
    if ((job->status == 0 && inquiry->unfinished) ||
        (inquiry->relies_on > inquiry->chain.anchor.seq &&
         inquiry->relies_on <= audit->chain.anchor.seq)) {
        json_decref(TAKE_PTR(inquiry->result));
        queue_up(inquiry);
        return;
    }
    inquiry->conclude(inquiry, job->status);
    auto_checkpoint_release(&inquiry->chain);
    free(inquiry);
}

/* A log that cannot be written can still be read. */
static void on_stored(void *context, int status, uint64_t seq)
{
    (void)status, (void)seq;
    queue_up(context);
}

int inquiry_admit(struct audit *audit, struct rpc_call *call)
{
    const struct inquiry *each;
    size_t waiting = 0;

    if (!store_available(audit->store))
        return error_set_code(&call->error, ENOTCONN, "store_unavailable", "%s",
                              audit->store->problem.message);
    TAILQ_FOREACH(each, &audit->users_inquiries, turn)
        waiting += each->call->caller.uid == call->caller.uid;
    if (waiting >= WAITING_MAX)
        return error_set_code(&call->error, EBUSY, "busy",
                              "%d of your queries are waiting already. Try again when they have "
                              "been answered.",
                              WAITING_MAX);
    return 0;
}

/* The panel and `--follow` ask again and again, which would undo the folding. */
static bool asks_once(const struct rpc_call *call)
{
    return call && (call->role != ROLE_PANEL || call->by_person) &&
           !json_object_get(call->params, "cursor");
}

void inquiry_launch(struct audit *audit, const struct inquiry *plan)
{
    struct inquiry *inquiry = NEW(struct inquiry);

    *inquiry = *plan;
    inquiry->job = (struct job){work, finish};
    inquiry->audit = audit;
    if (!audit->filling) {
        queue_up(inquiry);
        return;
    }
    if (asks_once(plan->call))
        queue_folds(audit);
    queue_outcomes(audit);
    queue_row(audit, NULL, (struct batch_entry){.stored = on_stored, .context = inquiry});
    audit_commit(audit);
}

static void answer_call(struct inquiry *inquiry, int status)
{
    inquiry->call->result = inquiry->result;
    inquiry->call->error = inquiry->job.error;
    rpc_finish(inquiry->call, status);
}

int inquiry_start(struct audit *audit, struct rpc_call *call, answer_fn answer)
{
    struct inquiry plan = {
        .call = call, .lane = audit->store->reader, .answer = answer, .conclude = answer_call};
    int status = filter_read(&plan.filter, call);

    if (status < 0 || (status = inquiry_admit(audit, call)) < 0)
        return status;
    inquiry_launch(audit, &plan);
    return RPC_LATER;
}

void inquiries_stop(struct audit *audit)
{
    audit->stopping = true;
    lane_drain(audit->store->reader);
    lane_drain(audit->store->users_reader);
    lane_drain(audit->store->reporter);
}

static bool is_wanted(const struct inquiry *inquiry, struct db *db, const struct node *node)
{
    const char *wanted = inquiry->filter.node;

    if (!db_is_shared(db) && node->id != inquiry->self.id)
        return false;
    if (wanted && !strcmp(wanted, "self"))
        return node->id == inquiry->self.id;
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
