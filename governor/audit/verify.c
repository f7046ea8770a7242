/* `audit.verify`: checks one stretch of this node's chain, and says where to go on. */

#include <inttypes.h>
#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/gap.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define STRETCH_ROWS ((int64_t)16 * BLOCK_ROWS)

struct verification {
    const struct checkpoint *chain;
    struct signer *signer;
    int64_t node;
    int64_t floor, after; /* Where the chain starts, and where this stretch does. */
    struct chain_link reached;

    struct gaps gaps;
    int64_t removed; /* The rows in all gaps, once the end is reached. */

    bool lacks_outcome[STRETCH_ROWS];
    struct buffer
        to_look_up; /* Rows before the stretch that must have an outcome, if they are left. */

    int64_t bad_seq;
    const char *fault;
};

static void blame(struct verification *check, int64_t seq, const char *fault)
{
    if (!check->bad_seq || seq < check->bad_seq) {
        check->bad_seq = seq;
        check->fault = fault;
    }
}

static void require_outcome(struct verification *check, int64_t seq)
{
    if (seq <= check->floor || seq > check->reached.seq)
        return;
    if (seq <= check->after)
        values_encode(&check->to_look_up, VALUES(int_value(seq)));
    else if (seq - check->after <= STRETCH_ROWS && check->lacks_outcome[seq - check->after - 1])
        blame(check, seq, "has lost its outcome");
}

static void look_up_outcomes(struct verification *check, struct db *db)
{
    struct cursor cursor = cursor_of(buffer_slice(&check->to_look_up));

    for (struct value seq; values_decode(&cursor, &seq, 1);)
        if (db_number(db,
                      "SELECT seq FROM audit WHERE node = $1 AND seq = $2 AND NOT EXISTS"
                      " (SELECT 1 FROM outcome WHERE node = $1 AND seq = $2)",
                      VALUES(int_value(check->node), seq)))
            blame(check, seq.number, "has lost its outcome");
}

static void require_outcomes(struct verification *check, struct slice list)
{
    for (struct cursor closes = cursor_of(list); closes.rest.len >= CLOSES_ENTRY_LEN;)
        require_outcome(check,
                        check->reached.seq - (int64_t)cursor_uint(&closes, CLOSES_ENTRY_LEN));
}

static void cross_gaps(struct verification *check)
{
    for (const struct gap *gap; (gap = gaps_cross(&check->gaps, check->signer, &check->reached));)
        require_outcomes(check, buffer_slice(&gap->closes));
}

static void check_row(struct verification *check, const struct value *stored)
{
    int64_t seq = check->reached.seq + 1;
    const struct chain_link *head = &check->chain->head;

    if (stored[STORED_SEQ].number != seq) {
        blame(check, seq, "is missing");
    } else if (!stored_row_follows(check->signer, check->reached, stored)) {
        blame(check, seq, "was changed, or is out of place");
    } else if (!stored_outcome_is_intact(check->signer, stored)) {
        blame(check, seq, "has an outcome that was changed");
    } else if (seq == head->seq && !mac_matches(head->mac, stored[STORED_MAC])) {
        blame(check, seq, "is not the row that the checkpoint records");
    } else {
        check->reached = (struct chain_link){seq, mac_of(stored[STORED_MAC])};
        check->lacks_outcome[seq - check->after - 1] =
            stored[STORED_OUTCOME + OUTCOME_SEQ].type == VALUE_NULL;
        require_outcomes(check, stored[STORED_CLOSES].bytes);
        cross_gaps(check);
    }
}

/* Gives true if the log ends within the stretch. */
static bool check_rows(struct verification *check, struct db *db)
{
    int64_t upto = check->after / BLOCK_ROWS * BLOCK_ROWS + STRETCH_ROWS;

    gaps_read(db, check->node, check->after, upto, &check->gaps);
    /* Retention may have taken the place where the last stretch ended. */
    if (check->gaps.count && check->gaps.at->first <= check->after && check->gaps.at->first > 0) {
        struct chain_link before =
            link_at(db, check->node, check->chain, check->gaps.at->first - 1);

        if (gaps_cross(&check->gaps, check->signer, &before))
            check->reached = before;
    }
    cross_gaps(check);
    db_select(db, SELECT_STORED(db, " ORDER BY a.seq"),
              VALUES(int_value(check->node), int_value(check->after), int_value(upto)));
    for (const struct value *row; !check->bad_seq && (row = db_next(db));)
        check_row(check, row);
    return check->reached.seq < upto;
}

static void check_end(struct verification *check, struct db *db)
{
    if (first_row_above(db, check->node, check->reached.seq))
        blame(check, check->reached.seq + 1, "is missing");
    else if (check->reached.seq < check->chain->head.seq)
        blame(check, check->reached.seq + 1, "is missing, with all after it: the log was cut");
    for (struct cursor open = cursor_of(buffer_slice(&check->chain->open)); open.rest.len;)
        require_outcome(check, (int64_t)cursor_uint(&open, OPEN_ENTRY_LEN));
    check->removed = gaps_count_rows(db, check->node, check->floor);
}

/* A false summary would hide rows from filters. */
static void check_summaries(struct verification *check, struct db *db)
{
    struct summarised summarised = summary_extent(db, check->node, check->floor);
    int64_t end = MIN(check->reached.seq, summarised.upto) / BLOCK_ROWS;

    for (int64_t block = MAX(check->after, summarised.after) / BLOCK_ROWS; block < end; block++)
        if (!summary_is_right(db, check->node, block))
            blame(check, block * BLOCK_ROWS + 1, "starts a block whose summary was changed");
    if (check->reached.seq % BLOCK_ROWS && summarised.upto > check->reached.seq)
        blame(check, check->reached.seq, "ends the log, yet a summary goes on past it");
}

static json_t *describe_problem(const struct inquiry *inquiry, const struct verification *check,
                                bool at_end)
{
    int64_t restart = inquiry->chain.restart.seq;

    if (!inquiry->has_checkpoint && (check->bad_seq || check->reached.seq))
        return json_sprintf("%s is missing, or does not match the key. Restore both from a backup.",
                            inquiry->audit->checkpoint_path);
    if (check->bad_seq)
        return json_sprintf("Row %" PRId64 " %s.", check->bad_seq, check->fault);
    if (at_end && restart > inquiry->chain.anchor.seq)
        return json_sprintf("The checkpoint or the key was lost when the log ended at row %" PRId64
                            ", so nothing up to there can be verified. Later rows are intact.",
                            restart);
    return NULL;
}

static json_t *report(const struct inquiry *inquiry, const struct verification *check, bool at_end)
{
    json_t *problem = describe_problem(inquiry, check, at_end);

    return json_pack("{s:b, s:b, s:b, s:o, s:I, s:I, s:I, s:I, s:I, s:o*, s:o*}", "shared",
                     store_is_shared(inquiry->audit->store), "intact", !problem, "done",
                     at_end || problem, "cursor", link_to_json(check->reached), "rows",
                     (json_int_t)(check->reached.seq - check->floor - check->removed), "removed",
                     (json_int_t)check->removed, "first_seq", (json_int_t)check->floor + 1,
                     "verified_through", (json_int_t)check->reached.seq, "head",
                     (json_int_t)MAX(inquiry->chain.head.seq, check->reached.seq), "bad_seq",
                     check->bad_seq ? json_integer(check->bad_seq) : NULL, "problem", problem);
}

static struct chain_link later_of(struct chain_link a, struct chain_link b)
{
    return a.seq > b.seq ? a : b;
}

static const char *cursor_in(const struct rpc_call *call)
{
    return json_text_at(call->params, "cursor");
}

/* A user learns only whether the chain holds: its length would tell of other operators. So the
 * stretches follow each other here, and not in the caller. */
static void keep_figures_back(struct inquiry *inquiry, struct chain_link reached)
{
    AUTO(json_decref) json_t *whole = inquiry->result;
    bool intact = json_is_true(json_object_get(whole, "intact"));

    inquiry->unfinished = !json_is_true(json_object_get(whole, "done"));
    if (inquiry->unfinished)
        json_object_set_new(inquiry->call->params, "cursor", link_to_json(reached));
    inquiry->result = json_pack("{s:b, s:b, s:b, s:s*}", "shared",
                                store_is_shared(inquiry->audit->store), "intact", intact, "done",
                                true, "problem", intact ? NULL : "Root or an admin can see where.");
}

static void answer(struct inquiry *inquiry, struct db *db)
{
    AUTO(free) struct verification *check = NEW(struct verification);
    AUTO(signer_free) struct signer *signer = NULL;
    struct chain_link start = later_of(inquiry->chain.anchor, inquiry->chain.restart), cursor = {0};

    if (db->status < 0 ||
        (db->status = signer_new(inquiry->audit->key, inquiry->self.uid, &signer, &db->error)) < 0)
        return;
    link_parse(cursor_in(inquiry->call), &cursor);
    check->chain = &inquiry->chain;
    check->signer = signer;
    check->node = inquiry->self.id;
    check->floor = start.seq;
    check->reached = later_of(cursor, start);
    check->after = check->reached.seq;

    bool at_end = check_rows(check, db);

    if (at_end && !check->bad_seq)
        check_end(check, db);
    look_up_outcomes(check, db);
    if (!check->bad_seq)
        check_summaries(check, db);
    buffer_release(&check->to_look_up);
    auto_gaps_release(&check->gaps);
    inquiry->relies_on = check->bad_seq;
    inquiry->result = report(inquiry, check, at_end);
    if (inquiry->call->role == ROLE_USER)
        keep_figures_back(inquiry, check->reached);
}

int audit_method_verify(struct audit *audit, struct rpc_call *call)
{
    if (call->role == ROLE_USER)
        json_object_del(call->params, "cursor");
    if (json_object_get(call->params, "cursor") &&
        link_parse(cursor_in(call), &(struct chain_link){0}))
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "`cursor` comes from an earlier answer.");
    return inquiry_start(audit, call, answer);
}
