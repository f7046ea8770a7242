/* Which of the rules that match a call's method and path have a say on what it wants. */
#pragma once

#include "common/config/rule.h"
#include "common/wire/frame.h"

/* One thing to decide: a want, or with WANT_NOTHING the call as such, under one of its models. */
struct question {
    const struct frame_request *request;
    struct want model, want;
};

bool rule_allows(const struct provider_rule *rule, const struct question *question);

/* For a `deny` or an `approve` rule. Doubt counts against the request, so case does not matter. */
bool rule_guards(const struct provider_rule *rule, const struct question *question);
