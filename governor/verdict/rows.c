#include "governor/verdict/rows.h"

#include "governor/counters.h"

static struct audit_request row_of(const struct judgement *judgement)
{
    const struct frame_request *request = judgement->request;
    const struct operator_config *who = judgement->who;
    const struct rule *rule = ruling_rule(&judgement->ruling);
    struct audit_request row = {
        .time = judgement->now,
        .count = 1,
        .sandbox = request->sandbox,
        .path = request->path,
        .host = request->host,
        .port = request->port,
        .provider = request->provider,
        .method = request->method,
        .target = request->target,
        .verdict = judgement->ruling.verdict,
        .refusal = judgement->ruling.refusal,
        .rule = slice_of(rule ? rule->name : NULL),
    };

    if (judgement->token) {
        row.token_id = slice_of(judgement->token->id.text);
        row.operator_name = slice_of(judgement->token->operator_name);
    } else { /* So that the run's users see this refusal too. */
        const struct run *run = runs_find(&judgement->governor->runs, request->sandbox);

        row.operator_name = slice_of(run ? json_text_at(run->started, "operator") : NULL);
    }
    if (who) {
        row.company = slice_of(who->company);
        row.tenant_user = slice_of(who->tenant_user);
        row.agent_profile = slice_of(who->profile->name);
        row.environment = slice_of(who->environment);
    }
    return row;
}

static void count_refusal(enum refusal refusal, uint64_t count)
{
    if (refusal != REFUSAL_NONE)
        counters.refusals[refusal] += count;
}

static void append(const struct judgement *judgement, const struct audit_request *row,
                   audit_stored_fn stored, void *context)
{
    counters.requests[row->path][row->verdict] += row->count;
    count_refusal(row->refusal, row->count);
    audit_request(judgement->governor->audit, row, stored, context);
}

void row_for_judgement(const struct judgement *judgement, const char *approver,
                       audit_stored_fn stored, void *context)
{
    struct audit_request row = row_of(judgement);

    row.approver = slice_of(approver);
    append(judgement, &row, stored, context);
}

void row_for_refused(struct governor *governor, const struct frame_refused *refused, uint64_t now)
{
    struct judgement judgement = {
        .governor = governor,
        .request = &refused->request,
        .now = now,
        .ruling.refusal = refused->refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE,
    };
    struct audit_request row;

    judge_token(&judgement); /* Only to name the operator: it is denied already. */
    row = row_of(&judgement);
    row.time = refused->time;
    row.count = refused->count ?: 1;
    append(&judgement, &row, NULL, NULL);
}

void row_for_orphan(struct governor *governor, const char *operator_name,
                    const struct frame_request *request, uint64_t now)
{
    const struct judgement judgement = {
        .governor = governor,
        .request = request,
        .now = now,
        .who = config_operator(governor->policy->config, slice_of(operator_name)),
        .ruling.refusal = REFUSAL_ENFORCEMENT_UNAVAILABLE,
    };
    struct audit_request row = row_of(&judgement);

    row.operator_name = slice_of(operator_name);
    append(&judgement, &row, NULL, NULL);
}

static void charge(struct governor *governor, const char *operator_name, struct slice name,
                   bool posted, const struct frame_outcome *outcome, uint64_t now)
{
    const struct provider *provider = config_provider(governor->policy->config, name);
    struct charge cost = charge_for(provider ? provider->usage : USAGE_AUTO, posted, outcome);

    budget_charge(&governor->budgets, operator_name, name, cost, now);
    if (cost.input || cost.output || cost.estimated) {
        struct tokens_used *used = counters_tokens_of(operator_name, name);

        used->input += cost.input;
        used->output += cost.output;
        used->estimated += cost.estimated;
    }
}

void row_add_outcome(struct governor *governor, const struct finished_request *finished,
                     const struct frame_outcome *outcome, uint64_t now)
{
    enum request_path path = finished->request->path;

    audit_outcome(governor->audit, finished->seq, path, outcome);
    count_refusal(outcome->refusal, 1);
    if (path != PATH_CONNECT && outcome->status)
        counters_add_duration(outcome->duration);
    if (path == PATH_PROVIDER && finished->verdict == VERDICT_ALLOW && outcome->sent)
        charge(governor, finished->operator_name, finished->request->provider,
               frame_request_posts(finished->request), outcome, now);
}

void usage_add_late(struct governor *governor, const struct frame_usage *usage, uint64_t now)
{
    const struct config *config = governor->policy->config;
    const struct operator_config *who = config_operator(config, usage->operator_name);

    if (who && config_provider(config, usage->provider))
        charge(governor, who->name, usage->provider, usage->posted, &usage->outcome, now);
}
