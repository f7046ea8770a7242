#include "gateway/links/governor.h"

#include "common/log.h"
#include "common/memory.h"
#include "gateway/links/lease_table.h"
#include "gateway/links/spool.h"

/* An outcome rides with the next request, or goes by itself after this long. */
#define OUTCOME_DELAY (2 * MSEC)
#define SPOOL_RETRY (250 * MSEC)

/* Requests that a frozen governor has yet to read, before the link is given up. */
#define UNANSWERED_MAX 4096

static __thread struct {
    const struct link_address *address;
    struct link link;
    struct lease_table leases;
    size_t unanswered;
    struct buffer uncharged; /* USAGE frames. Few, as nothing is allowed while they wait. */
    struct timer heartbeat, flush;
    bool failing; /* The log has been told. */
} governor;

static void flush_within(uint64_t delay)
{
    if (!governor.flush.deadline || governor.flush.deadline > timer_now() + delay)
        timer_start(&governor.flush, delay);
}

static void send_now(const struct frame *frame)
{
    frame_encode(&governor.link.out, frame);
    task_wake(&governor.link.task);
}

static void forget(struct lease *lease)
{
    lease_table_remove(&governor.leases, lease->id);
    lease->id = 0;
}

static void drop_copy(struct lease *lease)
{
    if (!lease->unanswered)
        return;
    buffer_release(lease->unanswered);
    free(TAKE_PTR(lease->unanswered));
    governor.unanswered--;
}

static void lease_free(struct lease *lease)
{
    drop_copy(lease);
    free(lease->model);
    free(lease->text);
    free(lease);
}

static void refuse(struct lease *lease, enum refusal refusal, struct slice message)
{
    if (lease->state == LEASE_REFUSED)
        return;
    lease->state = LEASE_REFUSED;
    lease->refusal = lease->outcome.refusal = refusal;
    lease->message = message;
    if (lease->timer.task)
        task_wake(lease->timer.task);
}

static void refuse_unavailable(struct lease *lease)
{
    refuse(lease, REFUSAL_ENFORCEMENT_UNAVAILABLE,
           SLICE("the governor does not answer, so nothing is allowed; see `tower status`"));
}

/* The governor will log this request once it reads it. Should it die first, the spool must. */
static void stop_waiting(struct lease *lease)
{
    lease->unanswered = NEW(struct buffer);
    spool_encode(lease->unanswered, TAKE_PTR(lease->request),
                 lease->own_refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE);
    if (++governor.unanswered > UNANSWERED_MAX)
        task_wake(&governor.link.task);
}

/* For a lease that the governor does not know, or no longer. */
static void strand(struct lease *lease)
{
    if (lease->request) {
        enum refusal refusal = lease->own_refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE;

        spool_journal(lease->request, refusal);
        spool_add(TAKE_PTR(lease->request), refusal);
    } else if (lease->unanswered) {
        spool_add_encoded(buffer_slice(lease->unanswered));
    }
    flush_within(SPOOL_RETRY);
    refuse_unavailable(lease);
    if (!lease->timer.task)
        lease_free(lease);
}

static void lose_link(int status)
{
    struct lease *lease;

    if (!governor.failing && status < 0)
        log_warning("no governor (%s): every request is refused", strerror(-status));
    governor.failing = true;
    link_close(&governor.link);
    timer_stop(&governor.heartbeat);
    for (size_t at = 0; (lease = lease_table_next(&governor.leases, &at));) {
        forget(lease);
        strand(lease);
    }
}

/* The link stays open, so that requests still on it are refused by their deadlines and no earlier:
 * until then the governor could yet log them as allowed. */
static void miss_heartbeat(void)
{
    struct lease *lease;

    log_warning("the governor is silent: closing what it had allowed");
    timer_stop(&governor.heartbeat);
    for (size_t at = 0; (lease = lease_table_next(&governor.leases, &at));)
        if (lease->state != LEASE_ASKING)
            refuse_unavailable(lease);
}

static struct slice keep(char **room, struct slice text)
{
    struct slice copy = {*room, text.len};

    if (text.len)
        *room = mempcpy(*room, text.ptr, text.len);
    *(*room)++ = '\0';
    return copy;
}

static void apply_verdict(struct lease *lease, const struct frame_verdict *verdict)
{
    free(lease->text);

    char *room = lease->text =
        xmalloc(6 + verdict->operator_name.len + verdict->company.len + verdict->tenant_user.len +
                verdict->message.len + verdict->tools_shown.len + verdict->tools_hidden.len);

    lease->identity.operator_name = keep(&room, verdict->operator_name);
    lease->identity.company = keep(&room, verdict->company);
    lease->identity.tenant_user = keep(&room, verdict->tenant_user);
    lease->identity.key = (struct slice){lease->text, room - lease->text};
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

static void take_verdict(struct lease *lease, const struct frame_verdict *verdict)
{
    /* The governor could not write its row, so the journal is the only record. */
    if (lease->request && verdict->refusal == REFUSAL_ENFORCEMENT_UNAVAILABLE)
        spool_journal(lease->request, verdict->refusal);
    lease->request = NULL;
    timer_release(&lease->timer);
    drop_copy(lease);
    if (verdict->verdict == VERDICT_DENY)
        forget(lease);

    if (!lease->timer.task)
        lease_close(lease);
    else if (lease->state != LEASE_REFUSED)
        apply_verdict(lease, verdict);
}

static void take_frame(const struct frame *frame)
{
    struct lease *lease = lease_table_get(&governor.leases, frame->id);

    if (!lease)
        return; /* A heartbeat, or word of a lease that has just ended here. */
    if (frame->type == FRAME_VERDICT) {
        take_verdict(lease, &frame->verdict);
    } else if (frame->type == FRAME_REVOKE) {
        refuse(lease, frame->revoke ?: REFUSAL_INVALID_TOKEN,
               SLICE("the token or the rule that allowed this was withdrawn"));
    } else if (frame->type == FRAME_PERMITTED && lease->state == LEASE_GRANTED) {
        lease->addresses_answered = true;
        lease->permitted = frame->permitted;
        task_wake(lease->timer.task);
    }
}

static int take_frames(void)
{
    struct buffer *in = &governor.link.in;
    struct frame frame;
    long len;

    while ((len = frame_decode(buffer_slice(in), &frame)) > 0) {
        take_frame(&frame);
        buffer_consume(in, len);
        timer_start(&governor.heartbeat, HEARTBEAT_LIMIT);
        if (governor.failing)
            log_info("the governor is back");
        governor.failing = false;
    }
    return (int)len;
}

static int exchange_frames(void)
{
    int status = link_open(&governor.link, governor.address);

    if (status < 0)
        return status;
    if (governor.unanswered > UNANSWERED_MAX)
        return -ENOBUFS;

    /* A socket that accepts is not yet a governor that reads, so the spool waits for a frame. */
    if (governor.heartbeat.deadline && !timer_expired(&governor.heartbeat)) {
        spool_drain(&governor.link.out);
        buffer_append(&governor.link.out, buffer_slice(&governor.uncharged));
        buffer_release(&governor.uncharged);
    }
    /* It may be this thread that was held up. */
    governor.link.watch.readable |= timer_expired(&governor.heartbeat);
    status = link_transfer(&governor.link);
    return take_frames() ?: status;
}

static void run(struct task *task)
{
    (void)task;
    timer_stop(&governor.flush);

    int status = exchange_frames();

    if (status < 0)
        lose_link(status);
    else if (timer_expired(&governor.heartbeat))
        miss_heartbeat();
    if (!spool_is_empty() || buffer_len(&governor.uncharged))
        flush_within(SPOOL_RETRY);
}

void governor_link_start(const struct link_address *address)
{
    governor.address = address;
    link_init(&governor.link, run);
    governor.heartbeat.task = governor.flush.task = &governor.link.task;
    if (!spool_is_empty())
        task_wake(&governor.link.task);
}

void governor_link_stop(void)
{
    if (link_is_open(&governor.link))
        link_transfer(&governor.link);
    lose_link(0);
    timer_release(&governor.heartbeat);
    timer_release(&governor.flush);
    lease_table_release(&governor.leases);
    buffer_release(&governor.uncharged);
}

struct lease *lease_open(struct task *owner, const struct frame_request *request,
                         enum refusal own_refusal, uint64_t timeout)
{
    struct lease *lease = NEW(struct lease);

    lease->timer.task = owner;
    lease->began = timer_now();
    lease->request = request;
    lease->own_refusal = own_refusal;
    lease->reserves = request->reserve > 0;
    lease_name_model(lease, request);
    lease->id = lease_table_add(&governor.leases, lease);
    timer_start(&lease->timer, timeout);

    /* The governor's deadline comes a little earlier, to leave time for its row and its answer. */
    uint64_t deadline = clock_realtime() + timeout - timeout / 16;

    send_now(
        &(struct frame){FRAME_EVALUATE, lease->id, .evaluate = {deadline, own_refusal, *request}});
    return lease;
}

enum lease_state lease_poll(struct lease *lease)
{
    if (lease->state == LEASE_ASKING && timer_expired(&lease->timer)) {
        spool_journal(lease->request, lease->own_refusal ?: REFUSAL_ENFORCEMENT_UNAVAILABLE);
        stop_waiting(lease);
        refuse_unavailable(lease);
    }
    return lease->state;
}

void lease_preview(struct lease *lease, const struct frame_preview *preview)
{
    if (lease->id)
        send_now(&(struct frame){FRAME_PREVIEW, lease->id, .preview = *preview});
}

void lease_ask_addresses(struct lease *lease, const struct in6_addr *addresses, size_t count)
{
    struct slice bytes = {(const char *)addresses, count * sizeof(*addresses)};

    lease->addresses_answered = false;
    if (lease->id)
        send_now(&(struct frame){FRAME_ADDRESSES, lease->id, .addresses = bytes});
}

static void report_outcome(struct lease *lease)
{
    lease->outcome.duration = timer_now() - lease->began;
    lease->outcome.model = slice_of(lease->model);
    frame_encode(&governor.link.out,
                 &(struct frame){FRAME_OUTCOME, lease->id, .outcome = lease->outcome});
    /* Other calls may be waiting for what this one had reserved. */
    if (lease->reserves)
        task_wake(&governor.link.task);
    else
        flush_within(OUTCOME_DELAY);
    forget(lease);
}

void lease_name_model(struct lease *lease, const struct frame_request *request)
{
    struct slice name = want_first(request->wants, WANT_MODEL).name;

    if (!lease->model && name.len)
        lease->model = xstrndup(name.ptr, name.len);
}

/* It goes at once: the client's next request may reach the governor by another worker. */
void lease_report_usage(struct lease *lease, struct frame_usage usage)
{
    usage.operator_name = lease->identity.operator_name;
    usage.model = slice_of(lease->model);
    if (lease->id) {
        send_now(&(struct frame){FRAME_USAGE, lease->id, .usage = usage});
    } else {
        frame_encode(&governor.uncharged, &(struct frame){FRAME_USAGE, .usage = usage});
        flush_within(SPOOL_RETRY);
    }
}

void lease_close(struct lease *lease)
{
    if (!lease)
        return;
    timer_release(&lease->timer);
    lease->timer.task = NULL;
    if (lease->request)
        stop_waiting(lease);
    if (lease->id && lease->unanswered)
        return; /* Its verdict will close it again. */
    if (lease->id)
        report_outcome(lease);
    lease_free(lease);
}

void governor_record(const struct frame_request *request, enum refusal refusal)
{
    spool_add(request, refusal);
    flush_within(SPOOL_RETRY);
}
