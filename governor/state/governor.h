/* The governor's state. All of it belongs to the event loop.
 *
 *   policy/    the rules, compiled              verdict/   the gateway's frames, and leases
 *   access/    tokens, runs, grants, budgets    methods/   the JSON calls
 *   store/     what is kept, and shared         audit/     the log */
#pragma once

#include <sys/queue.h>

#include "common/ipc/rpc_server.h"
#include "governor/access/budget.h"
#include "governor/access/grants.h"
#include "governor/access/runs.h"
#include "governor/access/tokens.h"
#include "governor/audit/audit.h"
#include "governor/policy/policy.h"
#include "governor/state/options.h"
#include "governor/state/tickets.h"
#include "governor/store/alarm.h"

struct governor {
    sd_event *loop;
    uint64_t started; /* Wall clock. */
    struct layout layout;
    struct governor_options options;
    struct policy *policy;
    struct store *store;
    struct audit *audit;

    struct tokens tokens;
    struct hashmap links; /* See access/links.h. */
    struct runs runs;
    struct hashmap endings; /* sandbox -> struct ending */
    struct alarm settling;
    struct grants grants;
    TAILQ_HEAD(, withdrawal) withdrawals; /* Not yet stored. */
    struct alarm next_withdrawals;
    struct tickets tickets;
    struct budgets budgets;
    struct hashmap stranded; /* seq -> struct lease */
    uint64_t beats;
    bool knows_stranded;
    TAILQ_HEAD(, lease) waiting; /* For room in a budget, the oldest first. */
    struct hashmap approvals;    /* id -> struct approval */
    struct hashmap declined;     /* Questions that a person has denied; see question_key(). */
    json_t *report;              /* The agent's last, or NULL. */
    uint64_t report_time;        /* Monotonic. */

    struct verdict_server *verdicts;
    struct rpc_server *calls;
    struct tcp_listener *tcp;
    struct metrics_server *metrics;
    struct config_follower *follower;
    sd_event_source *pruning;
    bool stopping;
};

/* The last report of tower-agent, or NULL if that has stopped or been silent for three of them. */
static inline const json_t *governor_current_report(const struct governor *governor)
{
    const char *state = json_text_at(json_object_get(governor->report, "services"), "agent");

    return clock_monotonic() - governor->report_time < 15 * SECOND &&
                   strcmp(state ?: "", "stopped") != 0
               ? governor->report
               : NULL;
}
