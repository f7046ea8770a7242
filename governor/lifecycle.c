#include "governor/lifecycle.h"

#include "common/net/socket.h"
#include "governor/access/links.h"
#include "governor/methods/ending.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"
#include "governor/methods/withdrawal.h"
#include "governor/metrics_server.h"
#include "governor/reload.h"
#include "governor/tcp.h"
#include "governor/verdict/approval.h"
#include "governor/verdict/server.h"
#include "governor/verdict/stranded.h"

#define CALL_MAX ((size_t)4 << 20)
#define PRUNE_INTERVAL HOUR

static void on_record(void *context, const struct record *record)
{
    struct governor *governor = context;
    bool needs_review = false;

    if (strcmp(record->kind, TOKEN_KIND) == 0 || strcmp(record->kind, REVOCATION_KIND) == 0)
        needs_review = tokens_apply(&governor->tokens, record);
    else if (strcmp(record->kind, GRANT_KIND) == 0)
        needs_review = grants_apply(&governor->grants, record) || governor->approvals.count;
    else if (strcmp(record->kind, LINK_KIND) == 0)
        links_apply(&governor->links, record);
    else if (strcmp(record->kind, APPROVAL_KIND) == 0)
        approvals_apply(governor, record);
    else if (strcmp(record->kind, RUN_KIND) == 0)
        runs_apply(&governor->runs, store_node_id(governor->store), record);
    else if (strcmp(record->kind, STOP_KIND) == 0)
        runs_apply_stop(&governor->runs, record);
    if (needs_review)
        verdict_server_review_soon(governor->verdicts);
}

static void on_availability(void *context, bool available)
{
    struct governor *governor = context;

    verdict_server_review_soon(governor->verdicts);
    if (!available)
        return;
    withdrawals_enforce(governor);
    /* The records that have just come may include orphaned approvals. */
    sd_event_source_set_time_relative(governor->pruning, 0);
}

static int on_prune(sd_event_source *source, uint64_t due, void *userdata)
{
    struct governor *governor = userdata;
    uint64_t now = store_sure_time(governor->store);
    bool has_more = tokens_prune(&governor->tokens, governor->store, now);

    (void)due;
    grants_prune(&governor->grants, now);
    approvals_prune(governor, now);
    sd_event_source_set_time_relative(source, has_more ? SECOND : PRUNE_INTERVAL);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int listen_unix(struct governor *governor, struct error *error)
{
    const struct layout *layout = &governor->layout;
    uid_t gateway = geteuid() == 0 ? service_uid(SERVICE_GATEWAY) : (uid_t)-1;
    int r = socket_listen_unix(layout->socket_of[SERVICE_GOVERNOR], 0666, (uid_t)-1, error);

    if (r < 0)
        return r;
    r = rpc_server_listen(governor->calls, r);
    if (r < 0)
        return error_set(error, -r, "cannot serve %s: %m", layout->socket_of[SERVICE_GOVERNOR]);

    r = socket_listen_unix(layout->verdict_socket, 0600, gateway, error);
    if (r < 0)
        return r;
    r = verdict_server_listen(governor->verdicts, r);
    return r < 0 ? error_set(error, -r, "cannot serve %s: %m", layout->verdict_socket) : 0;
}

static int open_loop(struct governor *governor)
{
    const struct rpc_options options = {
        .methods = governor_methods,
        .context = governor,
        .max_message = CALL_MAX,
        .identify = people_identify,
        .how_to_get_in = "Run the command with sudo, or get listed. " HOW_TO_BE_LISTED,
        .ration_people = true,
    };
    int r = sd_event_default(&governor->loop);

    if (r < 0)
        return r;
    governor->calls = rpc_server_new(governor->loop, &options);
    r = sd_event_add_time_relative(governor->loop, &governor->pruning, CLOCK_MONOTONIC,
                                   PRUNE_INTERVAL, MSEC, on_prune, governor);
    return r < 0 ? r : verdict_server_new(governor, &governor->verdicts);
}

int governor_open(struct governor *governor, struct error *error)
{
    const struct config *config;
    int r = open_loop(governor);

    TAILQ_INIT(&governor->withdrawals);
    if (r < 0)
        return error_set(error, -r, "cannot make the event loop: %m");
    if ((r = reload_start(governor, error)) < 0)
        return r;
    governor->started = clock_realtime();
    config = governor->policy->config;
    runs_init(&governor->runs);
    r = alarm_init(&governor->settling, governor->loop, endings_settle, governor, error);

    /* The sockets come first: they are what stops a second governor from opening the store. */
    if (r >= 0)
        r = listen_unix(governor, error);
    if (r >= 0)
        r = tcp_listener_new(governor, &config->governor, &governor->tcp, error);
    if (r >= 0 && config->metrics_listen.any.sa_family != AF_UNSPEC)
        r = metrics_server_new(governor, &config->metrics_listen, &governor->metrics, error);
    if (r >= 0)
        r = store_new(&config->store, &governor->layout, &governor->store, error);
    if (r >= 0)
        r = audit_new(governor->store, &config->audit, &governor->layout, &governor->audit, error);
    governor->budgets.store = governor->store;
    return r;
}

int governor_start(struct governor *governor, struct error *error)
{
    const struct store_watcher watcher = {governor, on_record, on_availability};
    int r = withdrawals_load(governor, error)
                ?: store_start(governor->store, governor->loop, &watcher, error)
                ?: audit_start(governor->audit, governor->loop, error)
                ?: tickets_start(&governor->tickets, &governor->layout, error);

    if (r == 0)
        stranded_tend(governor);
    return r;
}

void governor_close(struct governor *governor)
{
    governor->stopping = true;
    alarm_release(&governor->settling);
    endings_settle(governor);
    config_follower_free(governor->follower);
    if (governor->knows_stranded)
        withdrawals_retry(governor);
    alarm_release(&governor->next_withdrawals);
    metrics_server_free(governor->metrics);
    tcp_listener_free(governor->tcp);
    verdict_server_disconnect(governor->verdicts);

    /* Both run callbacks that use what is freed below. */
    if (governor->audit)
        audit_free(governor->audit);
    governor->audit = NULL;
    if (governor->store)
        store_free(governor->store);

    stranded_release(governor);
    withdrawals_release(governor);
    tickets_release(&governor->tickets);
    verdict_server_free(governor->verdicts);
    rpc_server_free(governor->calls);
    approvals_release(governor);
    budgets_release(&governor->budgets);
    grants_release(&governor->grants);
    hashmap_clear(&governor->endings, NULL);
    runs_release(&governor->runs);
    hashmap_clear(&governor->links, free);
    tokens_release(&governor->tokens);
    json_decref(governor->report);
    policy_free(governor->policy);
    sd_event_source_disable_unref(governor->pruning);
    sd_event_unref(governor->loop);
}
