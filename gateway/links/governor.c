#include "gateway/links/governor.h"

#include "common/base/log.h"
#include "gateway/links/lease.h"
#include "gateway/links/spool.h"

/* Silence is counted in ticks, so a pause in which this thread stood still too counts as one. */
#define TICK (200 * MSEC)

static __thread struct {
    const struct link_address *address;
    struct link link;
    struct timer tick, flush;
    unsigned silent_ticks;
    bool is_heard; /* A heartbeat has come on this connection. */
    bool has_handover, gives_up;
    bool failing; /* The log has been told. */

    /* The outcomes since the last heartbeat and the one before, which it may not have stored yet.
     */
    struct buffer outcomes[2];
} governor;

static void keep_ticking(void)
{
    if (!governor.tick.deadline)
        timer_start(&governor.tick, TICK);
}

void governor_send(const struct frame *frame, uint64_t delay)
{
    struct buffer *out = &governor.link.out;
    size_t before = buffer_len(out);

    frame_encode(out, frame);
    if (frame->type == FRAME_OUTCOME && frame->outcome.seq)
        buffer_append(&governor.outcomes[0], slice_skip(buffer_slice(out), before));
    if (!delay) /* Each write costs the governor a commit, however many frames it holds. */
        task_wake_in_lull(&governor.link.task);
    else if (!governor.flush.deadline || governor.flush.deadline > timer_now() + delay)
        timer_start(&governor.flush, delay);
    keep_ticking();
}

void governor_spool(const struct frame *frame)
{
    AUTO(buffer_release) struct buffer bytes = {0};

    frame_encode(&bytes, frame);
    spool_add_reports(buffer_slice(&bytes));
    keep_ticking();
}

void governor_record(const struct frame_request *request, enum refusal refusal)
{
    if (governor.is_heard && !governor.silent_ticks)
        governor_send(
            &(struct frame){FRAME_REFUSED, .refused = {clock_realtime(), 1, refusal, *request}},
            TICK);
    else
        spool_add_refusal(request, refusal, clock_realtime());
    keep_ticking();
}

void governor_give_up(void)
{
    governor.gives_up = true;
    task_wake(&governor.link.task);
}

static void note_failure(const char *cause)
{
    if (!governor.failing)
        log_warning("no governor (%s): every new request is refused", cause);
    governor.failing = true;
}

static void lose_link(void)
{
    link_close(&governor.link);
    for (size_t i = ARRAY_LEN(governor.outcomes); i-- > 0;) {
        spool_add_reports(buffer_slice(&governor.outcomes[i]));
        buffer_release(&governor.outcomes[i]);
    }
    if (governor.has_handover)
        spool_end_handover(false);
    governor.is_heard = governor.has_handover = governor.gives_up = false;
    leases_detach();
}

static void take_heartbeat(void)
{
    struct buffer stored = governor.outcomes[1];

    buffer_clear(&stored);
    governor.outcomes[1] = governor.outcomes[0];
    governor.outcomes[0] = stored;

    if (governor.failing)
        log_info("the governor is back");
    governor.failing = false;
    governor.silent_ticks = 0;
    timer_start(&governor.tick, TICK);
    if (!governor.is_heard)
        leases_resume();
    governor.is_heard = true;
    if (spool_begin_handover(&governor.link.out)) {
        governor.has_handover = true;
        task_wake(&governor.link.task);
    }
}

static int take_frames(void)
{
    struct buffer *in = &governor.link.in;
    struct frame frame;
    long len;

    for (; (len = frame_decode(buffer_slice(in), &frame)) > 0; buffer_consume(in, len)) {
        if (frame.type == FRAME_HEARTBEAT) {
            take_heartbeat();
        } else if (frame.type == FRAME_RECEIPT && governor.has_handover) {
            governor.has_handover = false;
            spool_end_handover(frame.stored);
        } else {
            leases_take_frame(&frame);
        }
    }
    return (int)len;
}

static int exchange_frames(void)
{
    int status = governor.gives_up ? -ENOBUFS : link_open(&governor.link, governor.address);

    if (status < 0)
        return status;
    /* It may be this thread that was held up. */
    governor.link.watch.readable |= timer_expired(&governor.tick);
    status = link_transfer(&governor.link);
    return take_frames() ?: status;
}

static void count_silence(void)
{
    timer_stop(&governor.tick);
    governor.silent_ticks++;
    if (governor.silent_ticks * TICK >= GOVERNOR_AWAY_LIMIT) {
        note_failure("it is silent");
        leases_expire();
        governor.silent_ticks = 1;
    }
    if (!leases_are_open())
        governor.silent_ticks = 1;
}

static void run(struct task *task)
{
    (void)task;
    timer_stop(&governor.flush);

    int status = exchange_frames();

    if (status < 0) {
        note_failure(strerror(-status));
        lose_link();
    }
    if (timer_expired(&governor.tick))
        count_silence();
    if (leases_are_open() || !spool_is_empty())
        keep_ticking();
}

void governor_link_start(const struct link_address *address)
{
    governor.address = address;
    link_init(&governor.link, run);
    governor.tick.task = governor.flush.task = &governor.link.task;
    if (!spool_is_empty())
        task_wake(&governor.link.task);
}

void governor_link_stop(void)
{
    if (link_is_open(&governor.link))
        link_transfer(&governor.link);
    lose_link();
    timer_release(&governor.tick);
    timer_release(&governor.flush);
    leases_release();
}
