#include "agent/admin_rows.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/state/intent.h"

#define ROUND_INTERVAL (2 * SECOND)

static void send_next(struct agent *agent);

static void on_stored(const struct peer_answer *answer, void *context)
{
    struct agent *agent = context;
    struct admin_rows *rows = &agent->admin_rows;
    AUTO(free) char *intent_path = TAKE_PTR(rows->intent_path);

    rows->busy = false;
    if (answer->status < 0)
        free(TAKE_PTR(rows->batch));
    else if (!intent_path || unlink(intent_path) == 0)
        send_next(agent);
}

static void send_row(struct agent *agent, json_t *row)
{
    int r = peer_call(&agent->governor, "audit.append", row, NULL, on_stored, agent);

    if (r < 0)
        on_stored(&(struct peer_answer){r}, agent);
}

static void on_vault_row(const struct peer_answer *answer, void *context)
{
    struct agent *agent = context;
    json_t *row = answer->status == 0 ? json_object_get(answer->result, "row") : NULL;

    agent->admin_rows.busy = json_text_at(row, "batch") != NULL;
    if (!agent->admin_rows.busy)
        return;
    agent->admin_rows.batch = xstrdup(json_text_at(row, "batch"));
    send_row(agent, json_incref(row));
}

static void send_next(struct agent *agent)
{
    struct admin_rows *rows = &agent->admin_rows;
    AUTO(intent_release) struct intent intent = INTENT_NONE;
    AUTO(free) char *stored = TAKE_PTR(rows->batch);
    json_t *row = stored ? NULL : intent_take_next(&intent, &agent->layout);

    rows->busy = true;
    rows->intent_path = TAKE_PTR(intent.path);
    if (row)
        send_row(agent, row);
    else if (peer_call(&agent->vaultd, "rows.next", json_pack("{s:s*}", "stored", stored), NULL,
                       on_vault_row, agent) < 0)
        rows->busy = false;
}

void admin_rows_deliver(struct agent *agent)
{
    uint64_t now = clock_monotonic();

    if (agent->admin_rows.busy || now < agent->admin_rows.next_round)
        return;
    agent->admin_rows.next_round = now + ROUND_INTERVAL;
    send_next(agent);
}
