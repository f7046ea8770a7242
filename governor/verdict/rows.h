/* Everything that is written down about a request: its row, its sandbox's tally, the counters and
 * its operator's usage. */
#pragma once

#include "governor/verdict/judge.h"

/* Queues the decision's row. `approver` may be NULL. */
void row_for_judgement(const struct judgement *judgement, const char *approver,
                       audit_stored_fn stored, void *context);

/* For what the gateway refused while it could not ask. */
void row_for_refused(struct governor *governor, const struct frame_refused *refused, uint64_t now);

/* For a request that was waiting for approval when the governor before this one died. */
void row_for_orphan(struct governor *governor, const char *operator_name,
                    const struct frame_request *request, uint64_t now);

struct finished_request {
    const struct frame_request *request;
    const char *operator_name;
    enum verdict verdict;
    uint64_t seq;
};

void row_add_outcome(struct governor *governor, const struct finished_request *finished,
                     const struct frame_outcome *outcome, uint64_t now);

/* For a call that was allowed on an earlier connection, perhaps by an earlier governor. */
void usage_add_late(struct governor *governor, const struct frame_usage *usage, uint64_t now);
