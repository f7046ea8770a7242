#include "governor/reload.h"

#include "governor/methods/methods.h"
#include "governor/verdict/server.h"

static int compile(void *context, struct config *config, void **policy, struct error *error)
{
    (void)error;
    options_override(&((const struct governor *)context)->options, config);
    *policy = policy_compile(config);
    return 0;
}

static void release(void *policy)
{
    policy_free(policy);
}

static bool same_text(const char *a, const char *b)
{
    return slice_equal(slice_of(a), slice_of(b));
}

static bool same_address(const union socket_address *a, const union socket_address *b)
{
    return memcmp(&a->v6, &b->v6, sizeof(a->v6)) == 0;
}

static int check_listeners(const struct config *old, const struct config *new, struct error *error)
{
    const struct role_key_files *was = &old->governor.key_files, *is = &new->governor.key_files;

    if (same_address(&old->governor.listen, &new->governor.listen) &&
        same_address(&old->metrics_listen, &new->metrics_listen) &&
        same_text(was->gateway, is->gateway) && same_text(was->agent, is->agent) &&
        same_text(was->panel, is->panel) && same_text(was->admin, is->admin))
        return 0;
    return error_set_code(error, EINVAL, "restart_needed",
                          "governor.listen, governor.key_files and metrics.listen are read at the "
                          "start. To change them, run `tower down` and `tower up`.");
}

static int check(void *context, const void *policy, struct error *error)
{
    const struct governor *governor = context;
    const struct config *config = ((const struct policy *)policy)->config;

    return store_check_config(governor->store, &config->store, error)
               ?: check_listeners(governor->policy->config, config, error);
}

static void adopt(void *context, void *policy)
{
    struct governor *governor = context;
    struct policy *old = governor->policy;

    governor->policy = policy;
    if (!old)
        return;
    audit_configure(governor->audit, &governor->policy->config->audit);
    verdict_server_review(governor->verdicts); /* Then no lease points into the old one. */
    policy_free(old);
}

int reload_start(struct governor *governor, struct error *error)
{
    return config_follower_new(governor->loop, &governor->layout,
                               &(struct config_user){governor, compile, release, check, adopt},
                               &governor->follower, error);
}

int method_reload(struct rpc_call *call)
{
    return config_follower_reload(((struct governor *)call->context)->follower, call);
}
