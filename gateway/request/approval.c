/* A request that needs approval is read to its end first. What the approver sees, and the hash that
 * the approval covers, are then of the very bytes that go upstream. */
#include "common/keys/crypto.h"
#include "gateway/request/source.h"

static enum step await_decision(struct request *request)
{
    /* An approval must not set off a call whose caller has given up. */
    if (request->client->stream.watch.peer_closed)
        return STEP_DROP;
    if (request->lease->state == LEASE_PENDING)
        return STEP_WAIT;
    return request_move(request, stage_verdict);
}

enum step stage_hold_for_approval(struct request *request)
{
    enum step step;

    if (!source_hold(request, &step))
        return step;

    struct slice body = buffer_slice(&request->source.kept);
    struct digest hash = sha256(body);

    lease_preview(request->lease, &(struct frame_preview){body.len, BYTES_OF(hash.bytes),
                                                          slice_head(body, FRAME_PREVIEW_MAX)});
    return request_move(request, await_decision);
}
