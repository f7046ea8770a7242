#include "governor/methods/change.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"

static json_t *limit_to_json(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

static json_t *describe_operator(struct budgets *budgets, const struct operator_config *who,
                                 json_t *live_tokens, uint64_t now)
{
    const struct profile_limits *limits = &who->profile->limits;
    json_t *requests =
        limits->requests_per_minute
            ? json_integer((json_int_t)budget_requests_last_minute(budgets, who->name, now))
            : json_null();

    return json_pack("{s:s,s:s,s:s,s:I,s:o,s:o,s:o,s:o}", "operator", who->name, "agent_profile",
                     who->profile->name, "environment", who->environment, "tokens_today",
                     (json_int_t)budget_tokens_today(budgets, who->name, now), "tokens_per_day",
                     limit_to_json(limits->tokens_per_day), "requests_last_minute", requests,
                     "requests_per_minute", limit_to_json(limits->requests_per_minute),
                     "runtime_tokens", live_tokens);
}

static json_t *describe_operators(const struct rpc_call *call, const struct operator_config *only,
                                  uint64_t now)
{
    struct governor *governor = call->context;
    const struct config *config = governor->policy->config;
    struct hashmap live = {0}; /* An operator's name -> the integer in its row. */
    json_t *rows = json_array();

    for (size_t i = 0; i < config->operator_count; i++) {
        const struct operator_config *who = &config->operators[i];
        json_t *count;

        if ((only && who != only) || !may_see(call, who->name))
            continue;
        count = json_integer(0);
        hashmap_put(&live, slice_of(who->name), count);
        json_array_append_new(rows, describe_operator(&governor->budgets, who, count, now));
    }
    for (const struct token *token = governor->tokens.oldest; token; token = token->newer) {
        json_t *count = hashmap_get(&live, slice_of(token->operator_name));

        if (count && token_state_at(token, now) == TOKEN_LIVE)
            json_integer_set(count, json_integer_value(count) + 1);
    }
    hashmap_clear(&live, NULL);
    return rows;
}

static json_t *list_usage(const struct rpc_call *call, const char *operator_name, json_int_t days,
                          enum usage_grouping grouping, uint64_t now)
{
    struct governor *governor = call->context;
    json_t *usage = json_array();

    for (json_int_t back = 0; back < days; back++)
        budget_list_day(&governor->budgets, now - back * DAY, operator_name, grouping, usage);
    for (size_t i = json_array_size(usage); i-- > 0;)
        if (!may_see(call, json_text_at(json_array_get(usage, i), "operator")))
            json_array_remove(usage, i);
    sort_by_fields(usage,
                   (const char *const[]){"day", "operator", grouping == BY_RUN ? "run" : "provider",
                                         grouping == BY_MODEL ? "model" : NULL, NULL});
    return usage;
}

int method_usage(struct rpc_call *call)
{
    const struct operator_config *only = NULL;
    const char *name = NULL;
    uint64_t now = clock_realtime();
    json_int_t days = 1;
    int r = rpc_unpack(call, "{s?s,s?I}", "operator", &name, "days", &days);

    if (r >= 0 && name)
        r = choose_operator(call, name, &only);
    if (r < 0 || (r = require_store(call)) < 0)
        return r;
    if (days < 1 || days > USAGE_DAYS_KEPT)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "usage is kept for %d days. Ask for 1 to %d.", USAGE_DAYS_KEPT,
                              USAGE_DAYS_KEPT);

    call->result = json_pack("{s:o,s:o,s:o,s:o}", "operators", describe_operators(call, only, now),
                             "usage", list_usage(call, name, days, BY_PROVIDER, now), "by_model",
                             list_usage(call, name, days, BY_MODEL, now), "by_run",
                             list_usage(call, name, days, BY_RUN, now));
    return 0;
}
