/* The questions asked of a request, in order. Each does nothing once one has denied, and a denial
 * leaves its cause and remedy in `message`. None of them changes a count. */
#pragma once

#include "governor/state/governor.h"

struct judgement {
    struct governor *governor;
    const struct frame_request *request;
    uint64_t now;

    const struct token *token;         /* Set if it is known, even when it is dead. */
    const struct operator_config *who; /* Likewise. */
    struct ruling ruling;
    uint32_t retry_after;
    struct buffer *message;
    bool asked_by_admin; /* By one of the `admins`, in `tower explain`. */
    bool is_running;     /* The gateway ends it if the store stays away, when no heartbeat comes. */
};

static inline bool judged_denied(const struct judgement *judgement)
{
    return judgement->ruling.refusal != REFUSAL_NONE;
}

/* The operator's grants, if the request has a use for them. */
const struct host_index *judged_grants(const struct judgement *judgement);

/* Also denies a new request while the store is away, when a revocation could be missed. */
void judge_token(struct judgement *judgement);
void judge_rules(struct judgement *judgement);
void judge_token_budget(struct judgement *judgement);
void judge_rate(struct judgement *judgement);

/* What like connections have in common, and so share one question by. To be freed. */
char *question_key(const struct token *token, const struct frame_request *request);

/* Whether the calls in flight could use up what is left of the day's tokens. */
bool judged_short_of_tokens(const struct judgement *judgement);

/* What to reserve for the request. */
uint64_t judged_reserve(const struct judgement *judgement);

void judge_deny(struct judgement *judgement, enum refusal refusal, const char *format, ...)
    PRINTF_LIKE(3);
