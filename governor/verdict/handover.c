#include "governor/verdict/handover.h"

#include <inttypes.h>

#include "common/base/memory.h"
#include "governor/verdict/rows.h"
#include "governor/verdict/spending.h"
#include "governor/verdict/stranded.h"

struct handover {
    struct governor *governor;
    struct gateway_link *link; /* NULL once it has closed. */
    uint64_t id;
    struct buffer frames;
};

static bool next_frame(struct slice *rest, struct frame *frame)
{
    long len = frame_decode(*rest, frame);

    *rest = slice_skip(*rest, len > 0 ? len : 0);
    return len > 0;
}

/* Only now is it known that this is the first time. */
static void apply(struct governor *governor, struct slice frames)
{
    uint64_t now = clock_realtime();
    struct lease *lease;

    for (struct frame frame; next_frame(&frames, &frame);)
        if (frame.type == FRAME_REFUSED)
            row_count_refused(&frame.refused);
        else if (frame.type == FRAME_USAGE)
            spending_charge(governor, stranded_find(governor, frame.usage.seq), &frame.usage, now);
        else if (frame.type == FRAME_OUTCOME &&
                 (lease = stranded_find(governor, frame.outcome.seq)))
            stranded_close(lease, &frame.outcome, now);
}

static void on_stored(void *context, int status, const struct error *error)
{
    AUTO(free) struct handover *handover = context;

    (void)error;
    if (status == 0)
        apply(handover->governor, buffer_slice(&handover->frames));
    if (handover->link) {
        handover->link->handover = NULL;
        link_send(handover->link, &(struct frame){FRAME_RECEIPT, handover->id,
                                                  .stored = status == 0 || status == -EALREADY});
    }
    buffer_release(&handover->frames);
}

int handover_take(struct gateway_link *link, uint64_t id, struct slice frames)
{
    struct governor *governor = link->governor;
    AUTO(free) char *receipt = xasprintf("%016" PRIx64, id);

    if (link->handover)
        return -EBADMSG;
    link->handover = NEW(struct handover);
    *link->handover = (struct handover){governor, link, id};
    buffer_append(&link->handover->frames, frames);

    audit_change_begin(governor->audit,
                       &(struct audit_change){.slot = "gateway", receipt, .flush = true});
    for (struct frame frame; next_frame(&frames, &frame);)
        if (frame.type == FRAME_REFUSED)
            row_for_refused(governor, &frame.refused, clock_realtime());
    audit_change_end(governor->audit, on_stored, link->handover);
    return 0;
}

void handover_forget_link(struct gateway_link *link)
{
    if (link->handover)
        link->handover->link = NULL;
}
