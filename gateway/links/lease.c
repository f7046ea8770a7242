#include "gateway/links/lease.h"

#include "common/base/memory.h"
#include "common/keys/ticket.h"
#include "gateway/links/governor.h"
#include "gateway/links/lease_table.h"
#include "gateway/links/spool.h"

/* An outcome rides with the next request, or goes by itself after this long. */
#define OUTCOME_DELAY (2 * MSEC)
#define PROGRESS_DELAY (100 * MSEC)

/* Requests that a frozen governor has yet to read, before the link is given up. */
#define ABANDONED_MAX 4096

static __thread struct {
    struct lease_table table;
    size_t open, abandoned;
} leases;

bool leases_are_open(void)
{
    return leases.open > 0;
}

static void forget(struct held_lease *lease)
{
    if (!lease->id)
        return;
    lease_table_remove(&leases.table, lease->id);
    leases.open--;
    lease->id = 0;
    lease->is_attached = false;
}

static void lease_free(struct held_lease *lease)
{
    forget(lease);
    buffer_release(&lease->addresses);
    free(lease->model);
    free(lease->text);
    free(lease);
}

static void refuse(struct held_lease *lease, enum refusal refusal, struct slice message)
{
    if (lease->state == LEASE_REFUSED)
        return;
    lease->state = LEASE_REFUSED;
    lease->refusal = lease->outcome.refusal = refusal;
    lease->message = message;
    if (lease->timer.task)
        task_wake(lease->timer.task);
}

static void refuse_unavailable(struct held_lease *lease)
{
    refuse(lease, REFUSAL_ENFORCEMENT_UNAVAILABLE,
           SLICE("the governor does not answer, so nothing is allowed; see `tower status`"));
}

static enum refusal refusal_without_governor(const struct held_lease *lease)
{
    return lease->own_refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE;
}

/* The governor keeps no note of a request that waits for room in a budget. */
static void detach(struct held_lease *lease)
{
    bool has_no_row = lease->is_unanswered || lease->state == LEASE_WAITING;

    lease->is_attached = false;
    if (lease->state == LEASE_GRANTED || lease->seq)
        return;
    if (has_no_row && lease->state != LEASE_REFUSED)
        spool_journal(&lease->request, refusal_without_governor(lease));
    if (has_no_row)
        spool_add_refusal(&lease->request, refusal_without_governor(lease),
                          clock_realtime() - (timer_now() - lease->began));
    lease->is_unanswered = false;
    forget(lease);
    refuse_unavailable(lease);
    if (!lease->timer.task)
        lease_free(lease);
}

void leases_detach(void)
{
    struct held_lease *lease;

    leases.abandoned = 0;
    for (size_t at = 0; (lease = lease_table_next(&leases.table, &at));)
        if (lease->is_attached)
            detach(lease);
}

static void send_addresses(const struct held_lease *lease)
{
    governor_send(
        &(struct frame){FRAME_ADDRESSES, lease->id, .addresses = buffer_slice(&lease->addresses)},
        0);
}

static void resume(struct held_lease *lease)
{
    lease->is_attached = true;
    governor_send(
        &(struct frame){
            FRAME_RESUME, lease->id,
            .resume = {lease->seq, lease->synthetic ? VERDICT_SYNTHETIC : VERDICT_ALLOW,
                       lease->grants, lease->identity.company, lease->identity.tenant_user,
                       lease->addresses_answered ? buffer_slice(&lease->addresses) : SLICE(""),
                       lease->request}},
        0);
    if (!lease->addresses_answered && buffer_len(&lease->addresses))
        send_addresses(lease);
    if (lease->is_renewing)
        governor_send(&(struct frame){FRAME_RENEW, lease->id}, 0);
}

void leases_resume(void)
{
    struct held_lease *lease;

    for (size_t at = 0; (lease = lease_table_next(&leases.table, &at));)
        if (!lease->is_attached && lease->state == LEASE_GRANTED)
            resume(lease);
}

/* Those that are asking are refused by their deadlines and no earlier: until then the governor
 * could yet log them as allowed. */
void leases_expire(void)
{
    struct held_lease *lease;

    for (size_t at = 0; (lease = lease_table_next(&leases.table, &at));)
        if (lease->state != LEASE_ASKING)
            refuse_unavailable(lease);
}

void leases_interrupt(void)
{
    struct held_lease *lease;

    for (size_t at = 0; (lease = lease_table_next(&leases.table, &at));)
        if (!lease->outcome.refusal && !lease->outcome.complete)
            lease->outcome.refusal = REFUSAL_INTERRUPTED;
}

void leases_release(void)
{
    lease_table_release(&leases.table);
}

static struct slice keep(char **room, struct slice text)
{
    struct slice copy = {*room, text.len};

    if (text.len)
        *room = mempcpy(*room, text.ptr, text.len);
    *(*room)++ = '\0';
    return copy;
}

static void apply_verdict(struct held_lease *lease, const struct frame_verdict *verdict)
{
    free(lease->text);

    char *room = lease->text =
        xmalloc(7 + verdict->operator_name.len + verdict->company.len + verdict->tenant_user.len +
                verdict->ticket.len + verdict->message.len + verdict->tools_shown.len +
                verdict->tools_hidden.len);

    lease->identity.operator_name = keep(&room, verdict->operator_name);
    lease->identity.company = keep(&room, verdict->company);
    lease->identity.tenant_user = keep(&room, verdict->tenant_user);
    lease->identity.key = (struct slice){lease->text, room - lease->text};
    lease->identity.ticket = keep(&room, verdict->ticket);
    lease->ticket_time = timer_now();
    lease->tools_shown = keep(&room, verdict->tools_shown);
    lease->tools_hidden = keep(&room, verdict->tools_hidden);
    lease->grants = verdict->grants;
    lease->retry_after = verdict->retry_after;
    lease->synthetic = verdict->verdict == VERDICT_SYNTHETIC;

    if (verdict->verdict == VERDICT_PENDING)
        lease->state = LEASE_PENDING;
    else if (verdict->verdict == VERDICT_WAITING)
        lease->state = LEASE_WAITING;
    else if (verdict->verdict == VERDICT_ALLOW || lease->synthetic)
        lease->state = LEASE_GRANTED;
    else
        refuse(lease, verdict->refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE,
               keep(&room, verdict->message));
    task_wake(lease->timer.task);
}

/* All else of the first verdict stands: a resumed lease's tools, for one, are known only here. */
static void take_ticket(struct held_lease *lease, struct frame_verdict verdict)
{
    AUTO(free) char *old_text = TAKE_PTR(lease->text);

    verdict.tools_shown = lease->tools_shown;
    verdict.tools_hidden = lease->tools_hidden;
    lease->is_renewing = false;
    apply_verdict(lease, &verdict);
}

static void take_verdict(struct held_lease *lease, const struct frame_verdict *verdict)
{
    /* The governor could not write its row, so the journal is the only record. */
    if (lease->state == LEASE_ASKING && verdict->refusal == REFUSAL_ENFORCEMENT_UNAVAILABLE)
        spool_journal(&lease->request, verdict->refusal);
    leases.abandoned -= lease->is_unanswered && !lease->timer.task;
    lease->is_unanswered = false;
    lease->seq = verdict->seq;
    lease->was_denied = verdict->verdict == VERDICT_DENY;
    timer_release(&lease->timer);
    if (lease->was_denied)
        forget(lease);

    if (!lease->timer.task)
        lease_close(lease);
    else if (lease->state == LEASE_GRANTED)
        take_ticket(lease, *verdict);
    else if (lease->state != LEASE_REFUSED)
        apply_verdict(lease, verdict);
}

static void take_permitted(struct held_lease *lease, uint32_t permitted)
{
    AUTO(buffer_release) struct buffer asked = lease->addresses;

    lease->addresses = (struct buffer){0};
    for (size_t i = 0; i < buffer_len(&asked) / FRAME_ADDRESS_LEN; i++)
        if (permitted >> i & 1)
            buffer_append(&lease->addresses,
                          slice_head(slice_skip(buffer_slice(&asked), i * FRAME_ADDRESS_LEN),
                                     FRAME_ADDRESS_LEN));
    lease->addresses_answered = true;
    lease->permitted = permitted;
    task_wake(lease->timer.task);
}

void leases_take_frame(const struct frame *frame)
{
    struct held_lease *lease = lease_table_get(&leases.table, frame->id);

    if (!lease)
        return; /* It has just ended here. */
    if (frame->type == FRAME_VERDICT)
        take_verdict(lease, &frame->verdict);
    else if (frame->type == FRAME_REVOKE)
        refuse(lease, frame->revoke ?: REFUSAL_INVALID_TOKEN,
               SLICE("the token or the rule that allowed this was withdrawn"));
    else if (frame->type == FRAME_PERMITTED && lease->state == LEASE_GRANTED)
        take_permitted(lease, frame->permitted);
}

struct held_lease *lease_open(struct task *owner, const struct frame_request *request,
                              enum refusal own_refusal, uint64_t timeout)
{
    struct held_lease *lease = xmalloc(sizeof(*lease) + frame_request_len(*request));

    *lease = (struct held_lease){.timer.task = owner,
                                 .began = timer_now(),
                                 .is_attached = true,
                                 .is_unanswered = true,
                                 .own_refusal = own_refusal,
                                 .request = *request};
    frame_request_keep(&lease->request, lease->storage);
    lease_name_model(lease, request);
    lease->id = lease_table_add(&leases.table, lease);
    leases.open++;
    timer_start(&lease->timer, timeout);

    /* The governor's deadline comes a little earlier, to leave time for its row and its answer. */
    uint64_t deadline = clock_realtime() + timeout - timeout / 16;

    governor_send(
        &(struct frame){FRAME_EVALUATE, lease->id, .evaluate = {deadline, own_refusal, *request}},
        0);
    return lease;
}

/* The governor will log this request once it reads it. Should it die first, the spool must. */
enum lease_state lease_poll(struct held_lease *lease)
{
    if (lease->state == LEASE_ASKING && timer_expired(&lease->timer)) {
        spool_journal(&lease->request, refusal_without_governor(lease));
        refuse_unavailable(lease);
    }
    return lease->state;
}

void lease_preview(struct held_lease *lease, const struct frame_preview *preview)
{
    if (lease->is_attached)
        governor_send(&(struct frame){FRAME_PREVIEW, lease->id, .preview = *preview}, 0);
}

void lease_ask_addresses(struct held_lease *lease, const struct in6_addr *addresses, size_t count)
{
    buffer_clear(&lease->addresses);
    buffer_append(&lease->addresses,
                  (struct slice){(const char *)addresses, count * sizeof(*addresses)});
    lease->addresses_answered = false;
    if (lease->is_attached)
        send_addresses(lease);
}

bool lease_has_fresh_ticket(struct held_lease *lease)
{
    if (timer_now() - lease->ticket_time < TICKET_LIFE / 2)
        return true;
    if (!lease->is_renewing && lease->is_attached)
        governor_send(&(struct frame){FRAME_RENEW, lease->id}, 0);
    lease->is_renewing = true;
    return false;
}

void lease_name_model(struct held_lease *lease, const struct frame_request *request)
{
    struct slice name = want_first(request->wants, WANT_MODEL).name;

    if (!lease->model && name.len)
        lease->model = xstrndup(name.ptr, name.len);
}

static void report(const struct held_lease *lease, const struct frame *frame, uint64_t delay)
{
    if (lease->is_attached)
        governor_send(frame, delay);
    else if (lease->seq)
        governor_spool(frame);
}

static void add_to_total(uint64_t *total, uint64_t more)
{
    *total = *total + more < TOKENS_MAX ? *total + more : TOKENS_MAX;
}

/* Tokens go at once: the client's next request may reach the governor by another worker. */
void lease_report_usage(struct held_lease *lease, struct frame_usage usage)
{
    struct token_counts *total = &lease->outcome.tokens;

    usage.seq = lease->seq;
    usage.operator_name = lease->identity.operator_name;
    usage.model = slice_of(lease->model);
    add_to_total(&total->input, usage.tokens.input);
    add_to_total(&total->cache_reads, usage.tokens.cache_reads);
    add_to_total(&total->output, usage.tokens.output);
    add_to_total(&total->estimated, usage.tokens.estimated);
    lease->request.owed = usage.owed;
    lease->request.reserve =
        usage.reserve < lease->request.reserve ? usage.reserve : lease->request.reserve;
    report(lease, &(struct frame){FRAME_USAGE, lease->id, .usage = usage},
           token_counts_any(&usage.tokens) ? 0 : PROGRESS_DELAY);
}

void lease_close(struct held_lease *lease)
{
    if (!lease)
        return;
    timer_release(&lease->timer);
    lease->timer.task = NULL;
    if (lease->is_unanswered) { /* Its verdict will close it again. */
        if (++leases.abandoned > ABANDONED_MAX)
            governor_give_up();
        return;
    }
    lease->outcome.seq = lease->seq;
    lease->outcome.duration = timer_now() - lease->began;
    lease->outcome.model = slice_of(lease->model);
    /* Other calls may be waiting for what this one has reserved. */
    report(lease, &(struct frame){FRAME_OUTCOME, lease->id, .outcome = lease->outcome},
           lease->request.reserve ? 0 : OUTCOME_DELAY);
    lease_free(lease);
}
