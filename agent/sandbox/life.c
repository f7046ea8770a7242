/* The life of a sandbox:
 *
 *   open     cgroup, namespace, walls, probes, doors; the gateway takes the doors
 *   running  inspected like any pin, by this agent or the next
 *   ending   its tokens are revoked and its processes killed; the walls stay until they are gone
 *   removed  its last drops are reported; what is slow to free is freed after the answer */

#include "agent/sandbox/life.h"

#include <stdio.h>
#include <sys/pidfd.h>

#include "agent/bpf/wall.h"
#include "agent/host/cgroup.h"
#include "agent/host/netns.h"
#include "agent/sandbox/limits.h"
#include "agent/state/courier.h"
#include "agent/walls/report.h"
#include "agent/walls/walls.h"
#include "common/base/clock.h"
#include "common/base/memory.h"

#define MAX_ENDING_DELAY (200 * MSEC)

static json_t *to_json(const struct pin *pin);
static void tend(struct agent *agent, struct pin *pin, bool renew);

static const struct pin_life sandbox_life = {tend, to_json, sandbox_save};

struct pin *sandbox_new(struct agent *agent, const char *id, const char *operator_name)
{
    struct spec spec = {.kind = PIN_SANDBOX, .any_unix = true};
    struct tower_id pin_id = {0};

    snprintf(pin_id.text, sizeof(pin_id.text), "%s", id);
    snprintf(spec.target, sizeof(spec.target), "%s/%s", agent->sandbox_parent, id);
    snprintf(spec.capture, sizeof(spec.capture), "%s", operator_name);

    struct pin *pin = pin_new(&sandbox_life, pin_id, &spec);
    pin->sandbox = NEW(struct sandbox);
    *pin->sandbox = (struct sandbox){.agent = agent,
                                     .operator_name = xstrdup(operator_name),
                                     .started = clock_realtime(),
                                     .drops = json_array(),
                                     .outcome = json_pack("{s:s}", "sandbox", id),
                                     .netns = -1};
    return pin;
}

void sandbox_free(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;

    sd_event_source_disable_unref(sandbox->owner_exit);
    sd_event_source_disable_unref(sandbox->ending);
    netfilter_close(&sandbox->netfilter);
    fd_list_close(&sandbox->doors);
    auto_close(&sandbox->netns);
    json_decref(sandbox->drops);
    json_decref(sandbox->outcome);
    free(sandbox->operator_name);
    free(sandbox);
    pin_free(pin);
}

json_t *sandbox_naming(const struct pin *pin)
{
    return json_pack("{s:s,s:s*}", "sandbox", pin->id.text, "operator",
                     pin->sandbox->operator_name);
}

union socket_address sandbox_gateway(const struct sandbox *sandbox)
{
    return (union socket_address){.v4 = {AF_INET, htons(sandbox->port), {htonl(INADDR_LOOPBACK)}}};
}

static json_t *to_json(const struct pin *pin)
{
    const struct sandbox *sandbox = pin->sandbox;
    union socket_address gateway = sandbox_gateway(sandbox);
    json_t *object = json_pack("{s:s,s:s,s:s,s:s,s:i,s:s}", "sandbox", pin->id.text, "cgroup",
                               pin->spec.target, "gateway", socket_address_format(&gateway).text,
                               "operator", sandbox->operator_name, "pid", sandbox->owner, "started",
                               clock_format(sandbox->started).text);

    json_object_update_new(object, pin_to_json(pin));
    return object;
}

void sandbox_remove(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    struct agent *agent = sandbox->agent;
    struct rpc_call *closing = TAKE_PTR(sandbox->closing);

    report_last_drops(agent, pin);
    bpf_wall_lower(&agent->programs, pin);
    agent_remove(agent, pin);
    if (closing) {
        closing->result = json_pack("{s:O,s:O*}", "drops", sandbox->drops, "limits",
                                    json_object_get(sandbox->outcome, "limits"));
        if (json_array_size(sandbox->drops) > 0)
            courier_finish_when_stored(agent, closing);
        else
            rpc_finish(closing, 0);
    }
    if (peer_is_connected(&agent->gateway))
        peer_call(&agent->gateway, "listener.remove", sandbox_naming(pin), NULL, NULL, NULL);
    sandbox_free(pin);
}

static int on_ending(sd_event_source *timer, uint64_t due, void *context)
{
    struct pin *pin = context;
    struct sandbox *sandbox = pin->sandbox;

    (void)due;
    if (cgroup_destroy(pin->spec.target) == 0) {
        sandbox_remove(pin);
        return 0;
    }
    if (sandbox->ending_delay < MAX_ENDING_DELAY)
        sandbox->ending_delay = 2 * sandbox->ending_delay + MSEC;
    sd_event_source_set_time(timer, clock_monotonic() + sandbox->ending_delay);
    return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void note_limits(const struct pin *pin)
{
    AUTO(json_decref) json_t *hit = json_array();
    json_t *outcome = pin->sandbox->outcome;

    limits_list_hit(pin->spec.target, hit);
    json_array_extend(hit, json_object_get(outcome, "limits"));
    if (json_array_size(hit) > 0)
        json_object_set(outcome, "limits", hit);
}

void sandbox_end(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    struct agent *agent = sandbox->agent;

    if (sandbox->ending ||
        sd_event_add_time(agent->loop, &sandbox->ending, CLOCK_MONOTONIC, 0, 1, on_ending, pin) < 0)
        return;
    sandbox->owner_exit = sd_event_source_disable_unref(sandbox->owner_exit);
    note_limits(pin);
    json_array_append(agent->outbox.ended, sandbox->outcome);
    agent_note_change(agent);
}

static int on_owner_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct pin *pin = context;

    (void)source, (void)fd, (void)events;
    sandbox_end(pin);
    courier_run(pin->sandbox->agent);
    return 0;
}

int sandbox_watch_owner(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    AUTO(close) int pidfd = pidfd_open(sandbox->owner, 0);
    int r = pidfd < 0 ? -errno
                      : sd_event_add_io(sandbox->agent->loop, &sandbox->owner_exit, pidfd, EPOLLIN,
                                        on_owner_exit, pin);

    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(sandbox->owner_exit, true);
    TAKE_FD(pidfd);
    return 0;
}

int sandbox_connect_netfilter(struct pin *pin, struct error *error)
{
    struct sandbox *sandbox = pin->sandbox;
    int r = netns_cookie(&pin->netns_cookie);

    if (r < 0)
        return error_set(error, -r, "cannot identify the sandbox's network namespace: %m");
    r = netfilter_open(&sandbox->netfilter, sandbox->agent->layout.instance, error);
    if (r == 0)
        pin_use_netfilter(pin, &sandbox->netfilter);
    return r;
}

static void tend(struct agent *agent, struct pin *pin, bool renew)
{
    struct error error;
    uint64_t target;

    if (pin->sandbox->ending || walls_locate(pin, &target, &error) < 0)
        return;
    if (!pin->netfilter || target == 0 || target != pin->raised.target)
        sandbox_end(pin);
    else
        walls_inspect(agent, pin, renew);
}

int sandbox_close(struct rpc_call *call)
{
    const char *id;
    int r = rpc_unpack(call, "{s:s}", "sandbox", &id);

    if (r < 0)
        return r;

    struct pin *pin = agent_find(call->context, id);
    if (!pin || !pin->sandbox || pin->sandbox->closing)
        return error_set_code(&call->error, ENOENT, "not_found",
                              "there is no open sandbox %s. `tower status` lists them.", id);
    pin->sandbox->closing = call;
    json_object_update_missing(pin->sandbox->outcome, call->params);
    sandbox_end(pin);
    return RPC_LATER;
}
