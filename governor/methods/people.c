#include "governor/methods/people.h"

static const struct config *config_of(const struct rpc_call *call)
{
    return ((const struct governor *)call->context)->policy->config;
}

enum role people_identify(void *context, const struct caller *caller)
{
    const struct config *config = ((const struct governor *)context)->policy->config;
    enum role role = rpc_identify_service(NULL, caller);

    if (role != ROLE_NONE)
        return role;
    if (user_list_has(&config->admins, caller))
        return ROLE_PANEL;
    for (size_t i = 0; i < config->operator_count; i++)
        if (operator_serves(&config->operators[i], caller))
            return ROLE_USER;
    return ROLE_NONE;
}

bool may_see(const struct rpc_call *call, const char *operator_name)
{
    const struct operator_config *who = config_operator(config_of(call), slice_of(operator_name));

    return call->role != ROLE_USER || (who && operator_serves(who, &call->caller));
}

int choose_operator(struct rpc_call *call, const char *wanted, const struct operator_config **who)
{
    int r = config_choose_operator(config_of(call), &call->caller, wanted, who, &call->error);

    if (r == 0 || call->role == ROLE_USER)
        return r;
    return config_choose_operator(config_of(call), &(struct caller){.uid = 0}, wanted, who,
                                  &call->error);
}

int narrow_query(struct rpc_call *call)
{
    const struct config *config = config_of(call);
    const char *wanted = json_text_at(call->params, "operator");
    AUTO(buffer_release) struct buffer names = {0};
    const struct operator_config *who;

    if (call->role != ROLE_USER)
        return 0;
    for (size_t i = 0; i < config->operator_count; i++)
        if (operator_serves(&config->operators[i], &call->caller))
            buffer_printf(&names, "%s,", config->operators[i].name);
    json_object_set_new(call->params, "among", json_sprintf(",%s", buffer_string(&names)));
    return wanted ? choose_operator(call, wanted, &who) : 0;
}

json_t *narrow_report(const struct rpc_call *call, const json_t *report)
{
    const json_t *all = json_object_get(report, "sandboxes");
    json_t *sandboxes = all ? json_array() : NULL;

    for (size_t i = 0; i < json_array_size(all); i++)
        if (may_see(call, json_text_at(json_array_get(all, i), "operator")))
            json_array_append(sandboxes, json_array_get(all, i));
    return json_pack("{s:O*,s:o*,s:{s:s*}}", "pins",
                     call->role == ROLE_USER ? NULL : json_object_get(report, "pins"), "sandboxes",
                     sandboxes, "vault", "status",
                     json_text_at(json_object_get(report, "vault"), "status"));
}
