/* Everything that is written down about a request: its rows and the counters. */
#pragma once

#include "governor/verdict/judge.h"

/* Queues the decision's row, after one for each host that the provider is asked to fetch from.
 * `approver` may be NULL. */
void row_for_judgement(const struct judgement *judgement, const char *approver,
                       audit_stored_fn stored, void *context);

/* Several of a kind are joined by commas. Of the kind of `refused`, only that one is given. */
json_t *row_fields_for_wants(struct slice wants, struct want refused);

/* For what the gateway refused without asking. Counting it is apart, as its row may come twice. */
void row_for_refused(struct governor *governor, const struct frame_refused *refused, uint64_t now);
void row_count_refused(const struct frame_refused *refused);

/* For a request that was waiting for approval when the governor before this one died. */
void row_for_orphan(struct governor *governor, const char *operator_name,
                    const struct frame_request *request, uint64_t now);

/* Of the request whose row has `seq`. */
void row_add_outcome(struct governor *governor, const struct frame_request *request, uint64_t seq,
                     struct frame_outcome outcome, struct token_counts tokens);
