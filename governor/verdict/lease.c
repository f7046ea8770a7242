#include "governor/verdict/lease.h"

#include "common/base/memory.h"
#include "governor/verdict/approval.h"
#include "governor/verdict/rows.h"
#include "governor/verdict/spending.h"
#include "governor/verdict/stranded.h"

#define RETRY_AFTER 5
#define WAIT_MAX (2 * MINUTE)

struct lease *lease_find(const struct gateway_link *link, uint64_t id)
{
    return hashmap_get(&link->leases, HASHMAP_KEY(id));
}

struct lease *lease_new(struct governor *governor, struct gateway_link *link, uint64_t id,
                        struct frame_request request)
{
    struct lease *lease = xmalloc(sizeof(*lease) + frame_request_len(request));

    *lease = (struct lease){.governor = governor, .link = link, .id = id, .request = request};
    frame_request_keep(&lease->request, lease->storage);
    if (link)
        hashmap_put(&link->leases, HASHMAP_KEY(lease->id), lease);
    return lease;
}

static void lease_unlink(struct lease *lease)
{
    if (lease->link)
        hashmap_remove(&TAKE_PTR(lease->link)->leases, HASHMAP_KEY(lease->id));
}

void lease_free(struct lease *lease)
{
    lease_unlink(lease);
    spending_reserve(lease, 0);
    buffer_release(&lease->message);
    buffer_release(&lease->tools_shown);
    buffer_release(&lease->tools_hidden);
    free(lease->approver);
    free(lease->addresses);
    free(lease);
}

static void send_verdict(const struct lease *lease, enum verdict verdict)
{
    struct frame frame = {.type = FRAME_VERDICT, .id = lease->id, .verdict.verdict = verdict};

    frame.verdict.operator_name = slice_of(lease->operator_name);
    if (verdict == VERDICT_DENY) {
        frame.verdict.refusal = lease->refusal;
        frame.verdict.retry_after = lease->retry_after;
        frame.verdict.message = buffer_slice(&lease->message);
    } else if (lease->who) {
        frame.verdict.seq = lease->seq;
        frame.verdict.grants = lease->grants | (lease->approved ? GRANT_APPROVED : 0);
        frame.verdict.tools_shown = buffer_slice(&lease->tools_shown);
        frame.verdict.tools_hidden = buffer_slice(&lease->tools_hidden);
        frame.verdict.company = slice_of(lease->who->company);
        frame.verdict.tenant_user = slice_of(lease->who->tenant_user);
    }
    if (verdict == VERDICT_ALLOW && lease->request.path == PATH_PROVIDER && lease->seq)
        frame.verdict.ticket =
            tickets_issue(&lease->governor->tickets,
                          &(struct ticket_subject){frame.verdict.company, frame.verdict.tenant_user,
                                                   lease->request.provider},
                          clock_realtime());
    link_send(lease->link, &frame);
}

/* One that was refused meanwhile has been sent its REVOKE. */
void lease_renew_ticket(const struct lease *lease)
{
    if (lease->state == LEASE_ACTIVE && lease->who)
        send_verdict(lease, lease->verdict);
}

static void add_outcome(const struct lease *lease, const struct frame_outcome *outcome,
                        uint64_t now)
{
    row_add_outcome(lease->governor, &lease->request, lease->seq, *outcome,
                    lease->was_stranded ? outcome->tokens : lease->charged);
    spending_count_call(lease, outcome, now);
}

static void refuse_unavailable(struct lease *lease, const char *message)
{
    lease->refusal = REFUSAL_ENFORCEMENT_UNAVAILABLE;
    buffer_release(&lease->message);
    buffer_append(&lease->message, slice_of(message));
}

static void on_stored(void *context, int status, uint64_t seq)
{
    struct lease *lease = context;
    uint64_t now = clock_realtime();

    lease->seq = seq;
    if (status < 0)
        refuse_unavailable(lease, "the audit log cannot be written, and no request leaves without "
                                  "its row. On the host, see: tower status");
    else if (!lease->refusal && (!lease->link || (lease->deadline && now > lease->deadline)))
        refuse_unavailable(lease, "the audit log was too slow. Try again.");

    if (!lease->refusal) {
        lease->state = LEASE_ACTIVE;
        if (lease->verdict == VERDICT_ALLOW && lease->request.owed)
            audit_owe(lease->governor->audit, seq, lease->request.owed);
        send_verdict(lease, lease->verdict);
        return;
    }
    /* It was refused after its verdict, so the counts are put right, and its row if it has one. */
    if (lease->verdict != VERDICT_DENY)
        add_outcome(lease, &(struct frame_outcome){.refusal = lease->refusal}, now);
    if (lease->link)
        send_verdict(lease, VERDICT_DENY);
    lease_free(lease);
}

void lease_schedule_review(struct lease *lease, const struct judgement *judgement)
{
    const struct host_grant *grant = grant_of_rule(judgement->ruling.connect_rule);
    struct governor *governor = lease->governor;

    verdict_server_review_at(governor->verdicts, judgement->token->expires);
    if (grant || lease->grants & (GRANT_PRIVATE | GRANT_ANY_PROTOCOL) ||
        want_first(lease->request.wants, WANT_FETCH).kind)
        verdict_server_review_at(governor->verdicts, governor->grants.next_expiry);
    if (lease->state == LEASE_HELD)
        verdict_server_review_at(governor->verdicts, lease->deadline);
}

static void adopt(struct lease *lease, const struct judgement *judgement, enum lease_state state)
{
    lease->state = state;
    lease->verdict = judgement->ruling.verdict;
    lease->refusal = judgement->ruling.refusal;
    lease->grants = judgement->ruling.grants;
    lease->retry_after = judgement->retry_after;
    lease->who = lease->refusal ? NULL : judgement->who;
    if (lease->who) {
        stpncpy(lease->operator_name, lease->who->name, sizeof(lease->operator_name) - 1);
        lease_schedule_review(lease, judgement);
    }
}

struct judgement lease_judge(struct lease *lease, enum refusal refusal, uint64_t now)
{
    struct judgement judgement = {
        .governor = lease->governor,
        .request = &lease->request,
        .now = now,
        .ruling.refusal = refusal,
        .message = &lease->message,
        .is_running = lease->state == LEASE_ACTIVE,
    };

    judge_token(&judgement);
    judge_rules(&judgement);
    return judgement;
}

/* Limits on the governor's own resources. */
static void judge_room(struct judgement *judgement)
{
    struct governor *governor = judgement->governor;

    if (judged_denied(judgement))
        return;
    judgement->retry_after =
        audit_admit(governor->audit, judgement->request->sandbox, slice_of(judgement->who->name));
    if (judgement->retry_after) {
        judge_deny(judgement, REFUSAL_RATE_LIMITED,
                   "this runtime has used up its quota of audit rows. Retry in %u s, or raise the "
                   "quota under audit in tower.yaml.",
                   judgement->retry_after);
    } else if (judgement->ruling.hold && !approvals_have_room(judgement)) {
        judgement->retry_after = RETRY_AFTER;
        judge_deny(judgement, REFUSAL_RATE_LIMITED,
                   "%d requests of operator %s already wait for approval. On the host, see: sudo "
                   "tower approvals",
                   APPROVALS_PER_OPERATOR, judgement->who->name);
    }
}

/* The start of the body has a row, to which a model's name alone adds nothing. */
static bool needs_row(const struct judgement *judgement)
{
    struct slice wants = judgement->request->wants;

    if (frame_request_is_lookup(judgement->request))
        return judged_denied(judgement) && judgement->request->part != PART_REPEAT;
    if (judgement->request->part != PART_REST || judged_denied(judgement))
        return true;
    for (struct want want; want_next(&wants, &want);)
        if (want.kind != WANT_MODEL)
            return true;
    return false;
}

static void record(struct lease *lease, const struct judgement *judgement, uint64_t deadline)
{
    const struct provider_rule *rule = judgement->ruling.provider_rule;

    lease->deadline = deadline;
    adopt(lease, judgement, LEASE_RECORDING);
    spending_reserve(lease, judged_reserve(judgement));
    if (lease->who && rule && rule->provider->mcp)
        policy_list_tools(lease->governor->policy, lease->who, &lease->request, &lease->tools_shown,
                          &lease->tools_hidden);
    row_for_judgement(judgement, lease->approver, on_stored, lease);
}

static void deny_for_reservations(struct judgement *judgement)
{
    judgement->retry_after = RETRY_AFTER;
    judge_deny(judgement, REFUSAL_RATE_LIMITED,
               "the calls of operator %s that are running may use up its tokens for today. Retry "
               "when they have ended, or raise profiles.%s.limits.tokens_per_day in tower.yaml and "
               "run: sudo tower reload",
               judgement->who->name, judgement->who->profile->name);
}

static void record_or_wait(struct lease *lease, struct judgement *judgement, uint64_t deadline)
{
    bool is_short = judged_short_of_tokens(judgement);

    if (is_short && !spending_line_has_room(lease->governor, judgement->who->name))
        deny_for_reservations(judgement);
    if (!is_short || judged_denied(judgement)) {
        record(lease, judgement, deadline);
        return;
    }
    lease->deadline = judgement->now + WAIT_MAX;
    adopt(lease, judgement, LEASE_WAITING);
    spending_join_line(lease);
    send_verdict(lease, VERDICT_WAITING);
    lease->who = NULL; /* It is judged afresh each time, and so need not follow a reload. */
}

static void stop_waiting(struct lease *lease, enum refusal refusal, uint64_t now)
{
    struct judgement judgement = lease_judge(lease, refusal, now);

    judge_token_budget(&judgement);
    if (judgement.ruling.hold && !lease->approved)
        judge_deny(&judgement, REFUSAL_APPROVAL_DENIED, "it now needs approval. Send it again.");
    if (judged_short_of_tokens(&judgement)) {
        if (now < lease->deadline)
            return;
        deny_for_reservations(&judgement);
    }
    spending_leave_line(lease);
    record(lease, &judgement, 0);
}

void lease_try_again(struct lease *lease, uint64_t now)
{
    stop_waiting(lease, REFUSAL_NONE, now);
}

void lease_open(struct gateway_link *link, uint64_t id, const struct frame_evaluate *evaluate,
                uint64_t now)
{
    struct lease *lease = lease_new(link->governor, link, id, evaluate->request);
    struct governor *governor = link->governor;
    bool is_new_call =
        evaluate->request.part != PART_REST && !frame_request_is_lookup(&evaluate->request);
    bool late = now > evaluate->deadline;
    struct judgement judgement =
        lease_judge(lease, late ? REFUSAL_ENFORCEMENT_UNAVAILABLE : evaluate->refusal, now);

    if (late)
        buffer_append(&lease->message, SLICE("the governor answered too late. Try again."));
    judge_token_budget(&judgement);
    if (is_new_call)
        judge_rate(&judgement);
    if (needs_row(&judgement))
        judge_room(&judgement);
    if (is_new_call && !judged_denied(&judgement) &&
        judgement.who->profile->limits.requests_per_minute)
        budget_count_request(&governor->budgets, judgement.who->name, now);

    if (judgement.ruling.hold) {
        approval_join(lease, &judgement);
        adopt(lease, &judgement, LEASE_HELD);
        send_verdict(lease, VERDICT_PENDING);
        return;
    }
    if (needs_row(&judgement)) {
        record_or_wait(lease, &judgement, evaluate->deadline);
        return;
    }
    adopt(lease, &judgement, LEASE_ACTIVE);
    send_verdict(lease, lease->verdict);
    if (lease->refusal)
        lease_free(lease);
}

void lease_settle(struct lease *lease, enum refusal refusal, const char *approver,
                  const char *message)
{
    struct judgement judgement = lease_judge(lease, refusal, clock_realtime());

    buffer_append(&lease->message, slice_of(message));
    judge_token_budget(&judgement);
    approval_leave(lease);
    lease->approved = judgement.ruling.hold; /* What a grant has let go ends with that grant. */
    lease->approver = approver ? xstrdup(approver) : NULL;
    record_or_wait(lease, &judgement, 0);
}

void lease_preview(struct lease *lease, const struct frame_preview *preview)
{
    if (lease->state == LEASE_HELD)
        approval_announce(lease->approval, preview);
}

uint32_t lease_permit(struct lease *lease, struct slice addresses)
{
    uint32_t permitted;

    if (lease->state != LEASE_ACTIVE || !lease->who)
        return 0;
    permitted = policy_permit_addresses(lease->governor->policy, lease->who, addresses,
                                        lease->request.port);

    lease->addresses = xreallocarray(lease->addresses, addresses.len + 1, 1);
    lease->addresses_len = 0;
    for (size_t i = 0; i < addresses.len / FRAME_ADDRESS_LEN; i++) {
        if (!(permitted >> i & 1))
            continue;
        memcpy(lease->addresses + lease->addresses_len, addresses.ptr + i * FRAME_ADDRESS_LEN,
               FRAME_ADDRESS_LEN);
        lease->addresses_len += FRAME_ADDRESS_LEN;
    }
    return permitted;
}

/* The gateway wants no verdict any more. The row still has to be stored, and say so. */
static void withdraw(struct lease *lease, enum refusal refusal)
{
    lease_unlink(lease);
    if (lease->state == LEASE_HELD)
        lease_settle(lease, refusal ?: REFUSAL_APPROVAL_DENIED, NULL, NULL);
    else if (lease->state == LEASE_WAITING)
        stop_waiting(lease, refusal ?: REFUSAL_RATE_LIMITED, clock_realtime());
    lease->refusal = lease->refusal ?: refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE;
    lease->who = NULL;
}

void lease_close(struct lease *lease, const struct frame_outcome *outcome, uint64_t now)
{
    if (lease->state != LEASE_ACTIVE && lease->state != LEASE_STRANDED) {
        withdraw(lease, outcome->refusal);
        return;
    }
    add_outcome(lease, outcome, now);
    lease_free(lease);
}

void lease_abandon(struct lease *lease)
{
    if (lease->state == LEASE_WAITING && lease->governor->stopping) {
        spending_leave_line(lease); /* The gateway spools its refusal, as it would after a crash. */
        lease_free(lease);
    } else if (lease->state != LEASE_ACTIVE) {
        withdraw(lease, REFUSAL_ENFORCEMENT_UNAVAILABLE);
    } else if (lease->seq) {
        lease_unlink(lease);
        stranded_add(lease);
    } else {
        lease_free(lease);
    }
}
