#include "agent/calls.h"

#include "agent/ledger.h"
#include "agent/pins.h"
#include "agent/sandbox/sandbox.h"
#include "agent/watch.h"

static int set_pin(struct rpc_call *call)
{
    struct spec spec;
    struct pin *pin;
    int r = spec_parse(call->params, &spec, &call->error);

    if (r < 0)
        return r;
    r = pins_set(call->context, &spec, &pin, &call->error);
    if (r == 0)
        call->result = pin_to_json(pin);
    return r;
}

static int remove_pin(struct rpc_call *call)
{
    struct spec spec;
    int r = spec_parse(call->params, &spec, &call->error);

    return r < 0 ? r : pins_remove(call->context, &spec, &call->result, &call->error);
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
    struct agent *agent = call->context;
    struct config *config;
    int r = config_load_applied(&agent->layout, &config, &call->error);

    if (r < 0)
        return r;

    AUTO(config_free) struct config *before = agent->config;
    agent->config = config;

    /* The walls guard the gateway's address. */
    if (strcmp(socket_address_format(&before->gateway.listen).text,
               socket_address_format(&config->gateway.listen).text) != 0) {
        watch_inspect(agent, true);
        ledger_save(agent);
    }
    return 0;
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
