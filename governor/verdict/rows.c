#include "governor/verdict/rows.h"

#include "governor/audit/counters.h"

#define NAMES_MAX 1024 /* The log cuts a field there. */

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
        .rule = slice_of(rule                     ? rule->name
                         : judgement->ruling.asks ? "ask"
                                                  : NULL),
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

json_t *row_fields_for_wants(struct slice wants, struct want refused)
{
    struct buffer names[WANT_KINDS] = {0};
    json_t *detail = json_object();

    for (struct want want; want_next(&wants, &want);) {
        struct buffer *text = &names[want.kind];

        if (buffer_len(text) > NAMES_MAX ||
            (want.kind == refused.kind && !slice_equal(want.name, refused.name)))
            continue;
        buffer_append(text, buffer_len(text) ? SLICE(",") : SLICE(""));
        text_escape(text, want.name);
    }
    for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++) {
        if (buffer_len(&names[kind]))
            json_object_set_new(detail, want_field(kind), audit_text(buffer_string(&names[kind])));
        buffer_release(&names[kind]);
    }
    if (refused.kind)
        json_object_set_new(detail, "refused", json_string(want_field(refused.kind)));
    return detail;
}

static json_t *describe(const struct judgement *judgement, const char *approver)
{
    const struct frame_request *request = judgement->request;
    bool is_message = request->part == PART_MESSAGE;

    if (!approver && !is_message && !request->wants.len && !request->pid &&
        !frame_request_is_lookup(request))
        return NULL;

    json_t *detail =
        row_fields_for_wants(judgement->request->wants,
                             judged_denied(judgement) ? judgement->ruling.want : (struct want){0});

    if (approver)
        json_object_set_new(detail, "approver", text_to_json(slice_of(approver)));
    if (request->pid)
        json_object_update_new(detail, json_pack("{s:I,s:o}", "pid", (json_int_t)request->pid,
                                                 "comm", text_to_json(request->comm)));
    if (frame_request_is_lookup(request))
        json_object_set_new(detail, "lookup", json_true());
    if (is_message)
        json_object_set_new(detail, "websocket", json_true());
    return detail;
}

/* As a connection's row, so that whatever lists or allows refused hosts sees these too. */
static void row_for_fetch(const struct judgement *call, struct want fetch)
{
    struct judgement judgement = *call;
    struct frame_request connect;
    struct host host;

    if (!policy_fetch_as_connect(call->request, fetch, &host, &connect))
        return;
    judgement.request = &connect;
    judgement.ruling =
        policy_decide(call->governor->policy, call->who, judged_grants(&judgement), &connect);
    if (judged_denied(&judgement) != judged_denied(call))
        return;

    AUTO(json_decref)
    json_t *detail = json_pack("{s:o}", "fetched_by", text_to_json(call->request->provider));
    struct audit_request row = row_of(&judgement);

    row.detail = detail;
    row.is_extra = true;
    row.verdict = call->ruling.verdict;
    append(&judgement, &row, NULL, NULL);
}

void row_for_judgement(const struct judgement *judgement, const char *approver,
                       audit_stored_fn stored, void *context)
{
    AUTO(json_decref) json_t *detail = describe(judgement, approver);
    struct audit_request row = row_of(judgement);
    struct slice wants = judgement->request->wants;

    /* What the start of a body asks for is logged with the rest. */
    if (judgement->ruling.refusal == REFUSAL_HOST_NOT_ALLOWED ||
        (!judged_denied(judgement) && judgement->request->part != PART_START))
        for (struct want want; want_next(&wants, &want);)
            if (want.kind == WANT_FETCH && judgement->who)
                row_for_fetch(judgement, want);
    row.detail = detail;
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

    AUTO(json_decref) json_t *detail = describe(&judgement, NULL);

    row.detail = detail;
    audit_request(governor->audit, &row, NULL, NULL);
}

void row_count_refused(const struct frame_refused *refused)
{
    counters.requests[refused->request.path][VERDICT_DENY] += refused->count ?: 1;
    count_refusal(refused->refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE, refused->count ?: 1);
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

void row_add_outcome(struct governor *governor, const struct frame_request *request, uint64_t seq,
                     struct frame_outcome outcome, struct token_counts tokens)
{
    if (want_first(request->wants, WANT_MODEL).kind) /* The row has it. */
        outcome.model = SLICE("");
    if (seq)
        audit_outcome(governor->audit, seq, request->path, &outcome, tokens);
    if (request->part == PART_REST) /* The start's lease has counted it. */
        return;
    count_refusal(outcome.refusal, 1);
    if (request->path != PATH_CONNECT && outcome.status)
        counters_add_duration(outcome.duration);
}
