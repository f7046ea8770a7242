#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/base/pins.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/ipc/rpc.h"

/* The flags that become fields of `pin.set`, and the targets that each is for. */
static const struct pin_setting {
    const char *flag, *field, *targets;
    bool is_list;
} settings[] = {
    {"allow", "allow", "a cgroup or an interface", true},
    {"flow", "flows", "a bridge", true},
    {"allow-unix", "allow_unix", "a cgroup", true},
    {"allow-loopback", "allow_loopback", "a cgroup"},
    {"transient", "transient", "a cgroup, an interface or a bridge"},
};

static int add_text(struct invocation *call, json_t *list, const char *text)
{
    if (json_array_append_new(list, json_string(text)) < 0)
        return usage_error(call, "\"%s\" is not valid UTF-8", text);
    return 0;
}

/* The agent has another working folder. */
static char *absolute(const char *path)
{
    AUTO(free) char *here = path[0] == '/' ? NULL : get_current_dir_name();

    return here ? xasprintf("%s/%s", here, path) : xstrdup(path);
}

static int name_target(struct invocation *call, json_t *params, const char **kind)
{
    const char *interface = flag_value(call, "interface"), *bridge = flag_value(call, "bridge");

    if (call->arg_count + (interface != NULL) + (bridge != NULL) != 1)
        return usage_error(call, "name one thing: a CGROUP, an --interface or a --bridge");

    AUTO(free) char *target = call->arg_count ? absolute(call->args[0]) : xstrdup(interface ?: bridge ?: "");
    *kind = call->arg_count ? "cgroup" : interface ? "interface" : "bridge";
    if (json_object_set_new(params, *kind, json_string(target)) < 0)
        return usage_error(call, "\"%s\" is not valid UTF-8", target);
    return 0;
}

static int add_setting(struct invocation *call, json_t *params, const char *kind,
                       const struct pin_setting *setting)
{
    const char *value;
    int r = 0;

    if (!flag_given(call, setting->flag))
        return 0;
    if (!strstr(setting->targets, kind))
        return usage_error(call, "--%s is for %s", setting->flag, setting->targets);

    json_t *field = setting->is_list ? json_array() : json_true();
    for (size_t i = 0;
         r == 0 && setting->is_list && (value = flag_value_at(call, setting->flag, i)); i++)
        r = add_text(call, field, value);
    json_object_set_new(params, setting->field, field);
    return r;
}

static int ask_agent(struct invocation *call, const char *method, json_t *params, json_t **pin)
{
    AUTO(rpc_close) struct rpc_client agent = RPC_CLIENT_CLOSED;
    int r = rpc_connect(&agent, &call->layout, SERVICE_AGENT, &call->error);

    agent.timeout = MINUTE; /* The first pin may load kernel modules. */
    json_object_set_new(params, "actor", json_string(admin_actor()));
    if (r == 0)
        r = rpc_call(&agent, method, json_incref(params), pin, &call->error);
    if (r == 0)
        admin_deliver(&call->layout);
    return r;
}

static void announce(struct invocation *call, const json_t *pin, const char *verb,
                     struct buffer *subject)
{
    AUTO(buffer_release) struct buffer line = {0};

    text_escape(&line, buffer_slice(subject));
    if (flag_given(call, "json"))
        print_json(pin);
    else
        printf("%s %s\n", verb, buffer_string(&line));
}

static int run_pin(struct invocation *call)
{
    AUTO(json_decref) json_t *params = json_object();
    AUTO(json_decref) json_t *pin = NULL;
    AUTO(buffer_release) struct buffer subject = {0};
    const char *kind = "";
    int r = name_target(call, params, &kind);

    for (size_t i = 0; r == 0 && i < ARRAY_LEN(settings); i++)
        r = add_setting(call, params, kind, &settings[i]);
    if (r == 0)
        r = ask_agent(call, "pin.set", params, &pin);
    if (r < 0)
        return r;

    pin_describe(&subject, pin);
    announce(call, pin, "Pinned", &subject);
    if (strcmp(text_at(pin, "state"), "waiting") == 0)
        fprintf(stderr,
                "Its walls are not proven yet. tower-agent probes them once the %s is %s.\n", kind,
                call->arg_count ? "thawed" : "up");
    return 0;
}

static int run_unpin(struct invocation *call)
{
    AUTO(json_decref) json_t *params = json_object();
    AUTO(json_decref) json_t *pin = NULL;
    AUTO(buffer_release) struct buffer subject = {0};
    const char *kind;
    int r = name_target(call, params, &kind);

    if (r == 0)
        r = ask_agent(call, "pin.remove", params, &pin);
    if (r < 0)
        return r;
    buffer_printf(&subject, "%s", pin_target(pin));
    announce(call, pin, "Unpinned", &subject);
    return 0;
}

COMMAND(pin) = {
    .name = "pin",
    .group = GROUP_RUN,
    .args = "[CGROUP]",
    .max_args = 1,
    .summary = "Let a cgroup, an interface or a bridge reach only what is listed",
    .details =
        "CGROUP is a cgroup v2 folder: a unit, a slice or a container's parent. Its children\n"
        "are covered, and connections that it may no longer have are cut. Pinning it again\n"
        "replaces the list, with no gap. A pin outlives `tower down`, and returns after a\n"
        "reboot and when its target is made again.",
    .example = "tower pin /sys/fs/cgroup/agents.slice --allow 127.0.0.1:8470",
    .flags =
        (const struct flag[]){
            {"allow", "ADDR:PORT", "A TCP peer that it may reach", .repeats = true},
            {"allow-unix", "PATH", "A UNIX socket that it may reach: a path, an @name or `any`",
             .repeats = true},
            {"allow-loopback", NULL, "Let it use loopback in network namespaces of its own"},
            {"interface", "NAME", "Pin the host's end of a veth, or a tap, in place of CGROUP"},
            {"bridge", "NAME", "Pin a bridge, which need not exist yet, in place of CGROUP"},
            {"flow", "FROM,TO,PORT[/udp]", "What may cross the bridge; each part may be `any`",
             .repeats = true},
            {"transient", NULL, "Forget the pin when its target goes"},
            JSON_FLAG,
            {0},
        },
    .run = run_pin,
};

COMMAND(unpin) = {
    .name = "unpin",
    .group = GROUP_RUN,
    .args = "[CGROUP]",
    .max_args = 1,
    .summary = "Take down the walls of a pin, and forget it",
    .example = "tower unpin /sys/fs/cgroup/agents.slice",
    .flags =
        (const struct flag[]){
            {"interface", "NAME", "Unpin an interface in place of CGROUP"},
            {"bridge", "NAME", "Unpin a bridge in place of CGROUP"},
            JSON_FLAG,
            {0},
        },
    .run = run_unpin,
};
