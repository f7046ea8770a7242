#include "agent/state/courier.h"

#include "agent/state/ledger.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/ipc/rpc.h"

#define REPORT_INTERVAL (5 * SECOND)

static void send_rows(struct agent *agent);
static void send_end(struct agent *agent);

/* Asking again would only hold up all that is behind it. */
static bool is_hopeless(const struct peer_answer *answer)
{
    return strcmp(answer->error.code, "bad_params") == 0 ||
           strcmp(answer->error.code, "too_large") == 0;
}

static void finish_waiting(struct courier *courier)
{
    AUTO(free) struct rpc_call **calls = TAKE_PTR(courier->waiting);
    size_t count = courier->waiting_count;

    courier->waiting_count = 0;
    for (size_t i = 0; i < count; i++)
        rpc_finish(calls[i], 0);
}

static void on_rows_answered(const struct peer_answer *answer, void *context)
{
    struct agent *agent = context;

    agent->courier.sending_rows = false;
    if (answer->status < 0 && !is_hopeless(answer)) {
        finish_waiting(&agent->courier);
        return;
    }
    if (answer->status < 0) {
        AUTO(free) char *rows = json_dumps(agent->outbox.batch, JSON_COMPACT);

        log_error("the governor refused these rows (%s): %s", answer->error.message, rows);
    }
    outbox_drop_batch(&agent->outbox);
    agent->unsaved = true;
    send_rows(agent);
}

/* A batch is saved before it is sent, so that the next agent would send it under the same id. */
static void send_rows(struct agent *agent)
{
    if (agent->courier.sending_rows)
        return;
    if (outbox_make_batch(&agent->outbox))
        ledger_save(agent);
    agent->courier.sending_rows =
        agent->outbox.batch &&
        peer_call(&agent->governor, "audit.append", json_incref(agent->outbox.batch), NULL,
                  on_rows_answered, agent) == 0;
    if (!agent->courier.sending_rows)
        finish_waiting(&agent->courier);
}

static void on_end_answered(const struct peer_answer *answer, void *context)
{
    struct agent *agent = context;

    agent->courier.sending_end = false;
    if (answer->status < 0 && !is_hopeless(answer))
        return;
    json_array_remove(agent->outbox.ended, 0);
    agent->unsaved = true;
    send_end(agent);
}

static void send_end(struct agent *agent)
{
    json_t *outcome = json_array_get(agent->outbox.ended, 0);

    if (outcome && !agent->courier.sending_end)
        agent->courier.sending_end =
            peer_call(&agent->governor, "sandbox.end", json_incref(outcome), NULL, on_end_answered,
                      agent) == 0;
}

static json_t *make_report(const struct agent *agent)
{
    json_t *report = health_to_json(&agent->health);

    if (report) {
        json_object_update_new(report, agent_status(agent));
        json_object_set_new(report, "reported", json_string(clock_format(clock_realtime()).text));
    }
    return report;
}

static void on_report_answered(const struct peer_answer *answer, void *context)
{
    struct agent *agent = context;

    agent->courier.sending_report = false;
    if (answer->status < 0)
        agent->courier.next_report = 0;
}

static void send_report(struct agent *agent)
{
    uint64_t now = clock_monotonic();

    health_check(&agent->health);
    if (agent->courier.sending_report ||
        (now < agent->courier.next_report && !agent->health.has_news))
        return;

    json_t *report = make_report(agent);

    agent->courier.sending_report = report && peer_call(&agent->governor, "host.report", report,
                                                        NULL, on_report_answered, agent) == 0;
    agent->courier.next_report = agent->courier.sending_report ? now + REPORT_INTERVAL : 0;
    agent->health.has_news = false;
}

void courier_take_leave(const struct agent *agent)
{
    AUTO(rpc_close) struct rpc_client governor = RPC_CLIENT_CLOSED;
    AUTO(json_decref) json_t *report = make_report(agent);
    struct error ignored;

    if (!report || rpc_connect(&governor, &agent->layout, SERVICE_GOVERNOR, &ignored) < 0)
        return;
    json_object_set_new(report, "services",
                        json_pack("{s:s}", service_name(SERVICE_AGENT), "stopped"));
    governor.timeout = SECOND / 2;
    rpc_call(&governor, "host.report", json_incref(report), NULL, &ignored);
}

void courier_run(struct agent *agent)
{
    send_end(agent);
    send_rows(agent);
    send_report(agent);
}

void courier_finish_when_stored(struct agent *agent, struct rpc_call *call)
{
    *ARRAY_PUSH(agent->courier.waiting, agent->courier.waiting_count) = call;
    send_rows(agent);
}
