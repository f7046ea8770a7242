#include "governor/verdict/rows.h"

#include "governor/counters.h"

static struct audit_request row_of(const struct judgement *judgement)
{
    const struct frame_request *request = judgement->request;
    const struct operator_config *who = judgement->who;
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
    };

    if (judgement->token) {
        row.token_id = slice_of(judgement->token->id.text);
        row.operator_name = slice_of(judgement->token->operator_name);
    }
    if (who) {
        row.company = slice_of(who->company);
        row.tenant_user = slice_of(who->tenant_user);
        row.agent_profile = slice_of(who->profile->name);
        row.environment = slice_of(who->environment);
    }
    return row;
}

static void count_refusal(struct governor *governor, const struct frame_request *request,
                          enum refusal refusal, uint64_t count, uint64_t now)
{
    if (refusal == REFUSAL_NONE)
        return;
    counters.refusals[refusal] += count;
    tallies_add(&governor->tallies, request, refusal, count, now);
}

static void append(const struct judgement *judgement, const struct audit_request *row,
                   audit_stored_fn stored, void *context)
{
    counters.requests[row->path][row->verdict] += row->count;
    count_refusal(judgement->governor, judgement->request, row->refusal, row->count,
                  judgement->now);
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

static void charge(struct governor *governor, const struct finished_request *finished,
                   const struct frame_outcome *outcome, uint64_t now)
{
    struct slice name = finished->request->provider;
    const struct provider *provider = config_provider(governor->policy->config, name);
    struct charge cost =
        charge_for(provider ? provider->usage : USAGE_AUTO, finished->request->method, outcome);

    budget_charge(&governor->budgets, finished->operator_name, name, cost, now);
    if (cost.input || cost.output || cost.estimated) {
        struct tokens_used *used = counters_tokens_of(finished->operator_name, name);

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
    count_refusal(governor, finished->request, outcome->refusal, 1, now);
    if (path != PATH_CONNECT && outcome->status)
        counters_add_duration(outcome->duration);
    if (path == PATH_PROVIDER && finished->verdict == VERDICT_ALLOW && outcome->sent)
        charge(governor, finished, outcome, now);
}
