#include "agent/calls.h"

#include "agent/pins.h"
#include "agent/sandbox/sandbox.h"

/* With an `actor`, the change gets an audit row. */
static int read_order(struct rpc_call *call, struct spec *spec, json_t **actor)
{
    *actor = json_incref(json_object_get(call->params, "actor"));
    json_object_del(call->params, "actor");
    return spec_parse(call->params, spec, &call->error);
}

static int set_pin(struct rpc_call *call)
{
    AUTO(json_decref) json_t *actor = NULL;
    struct spec spec;
    struct pin *pin;
    int r = read_order(call, &spec, &actor);

    if (r < 0)
        return r;
    r = pins_set(call->context, &spec, json_string_value(actor), &pin, &call->error);
    if (r == 0)
        call->result = pin_to_json(pin);
    return r;
}

static int remove_pin(struct rpc_call *call)
{
    AUTO(json_decref) json_t *actor = NULL;
    struct spec spec;
    int r = read_order(call, &spec, &actor);

    return r < 0 ? r
                 : pins_remove(call->context, &spec, json_string_value(actor), &call->result,
                               &call->error);
}

static int status(struct rpc_call *call)
{
    const struct agent *agent = call->context;

    call->result = agent_status(agent);
    json_object_set_new(call->result, "kernel", programs_reach(&agent->programs));
    return 0;
}

static int reload(struct rpc_call *call)
{
    const struct agent *agent = call->context;

    return config_follower_reload(agent->follower, call);
}

const struct rpc_method agent_methods[] = {
    {"pin.set", ROLE_ADMIN, set_pin},
    {"pin.remove", ROLE_ADMIN, remove_pin},
    {"sandbox.open", ROLE_ADMIN, sandbox_open},
    {"sandbox.close", ROLE_ADMIN, sandbox_close},
    {"status", ROLE_ADMIN | ROLE_PANEL, status},
    {"reload", ROLE_ADMIN, reload},
    {0},
};
