/* The life of a sandbox:
 *
 *   open     cgroup, namespace, listener, walls, probes; the gateway takes the listener
 *   running  inspected like any pin, by this agent or the next
 *   ending   its tokens are revoked and its processes killed; the walls stay until they are gone
 *   removed  its last drops are reported; what is slow to free is freed after the answer */

#include "agent/sandbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "agent/bpf/wall.h"
#include "agent/courier.h"
#include "agent/drops/report.h"
#include "agent/host/cgroup.h"
#include "agent/host/interface.h"
#include "agent/host/netns.h"
#include "agent/host/process.h"
#include "agent/ledger.h"
#include "agent/probe.h"
#include "agent/walls.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/socket.h"

#define LOOPBACK_IFINDEX 1
#define FALLBACK_PORT 8470
#define MAX_ENDING_DELAY (200 * MSEC)

static struct pin *sandbox_new(struct agent *agent, const char *id, const char *operator_name)
{
    struct spec spec = {.kind = PIN_SANDBOX, .any_unix = true};
    struct tower_id pin_id = {0};

    snprintf(pin_id.text, sizeof(pin_id.text), "%s", id);
    snprintf(spec.target, sizeof(spec.target), "%s/%s", agent->sandbox_parent, id);

    struct pin *pin = pin_new(pin_id, &spec);
    pin->sandbox = NEW(struct sandbox);
    *pin->sandbox = (struct sandbox){.agent = agent,
                                     .operator_name = xstrdup(operator_name),
                                     .started = clock_realtime(),
                                     .drops = json_array(),
                                     .netns = -1,
                                     .listener = -1};
    return pin;
}

void sandbox_free(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;

    if (sandbox->closing)
        rpc_finish(sandbox->closing, error_set(&sandbox->closing->error, ECANCELED,
                                               "the agent stopped; the next one will finish it"));
    sd_event_source_disable_unref(sandbox->owner_exit);
    sd_event_source_disable_unref(sandbox->ending);
    netfilter_close(&sandbox->netfilter);
    auto_close(&sandbox->listener);
    auto_close(&sandbox->netns);
    json_decref(sandbox->drops);
    free(sandbox->operator_name);
    free(sandbox);
    pin_free(pin);
}

static json_t *naming(const struct pin *pin)
{
    return json_pack("{s:s}", "sandbox", pin->id.text);
}

/* Its table goes with its namespace. */
static void remove_sandbox(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    struct agent *agent = sandbox->agent;
    struct rpc_call *closing = TAKE_PTR(sandbox->closing);

    report_last_drops(agent, pin);
    bpf_wall_lower(&agent->programs, pin);
    agent_remove(agent, pin);
    if (closing) {
        closing->result = json_pack("{s:O}", "drops", sandbox->drops);
        if (json_array_size(sandbox->drops) > 0)
            courier_finish_when_stored(agent, closing);
        else
            rpc_finish(closing, 0);
    }
    if (peer_is_connected(&agent->gateway))
        peer_call(&agent->gateway, "listener.remove", naming(pin), -1, NULL, NULL);
    sandbox_free(pin);
}

static int on_ending(sd_event_source *timer, uint64_t due, void *context)
{
    struct pin *pin = context;
    struct sandbox *sandbox = pin->sandbox;

    (void)due;
    if (cgroup_destroy(pin->spec.target) == 0) {
        remove_sandbox(pin);
        return 0;
    }
    if (sandbox->ending_delay < MAX_ENDING_DELAY)
        sandbox->ending_delay = 2 * sandbox->ending_delay + MSEC;
    sd_event_source_set_time(timer, clock_monotonic() + sandbox->ending_delay);
    return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void end(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    struct agent *agent = sandbox->agent;

    if (sandbox->ending ||
        sd_event_add_time(agent->loop, &sandbox->ending, CLOCK_MONOTONIC, 0, 1, on_ending, pin) < 0)
        return;
    sandbox->owner_exit = sd_event_source_disable_unref(sandbox->owner_exit);
    json_array_append_new(agent->outbox.ended, json_string(pin->id.text));
    agent_note_change(agent);
}

static int on_owner_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct pin *pin = context;

    (void)source, (void)fd, (void)events;
    end(pin);
    courier_run(pin->sandbox->agent);
    return 0;
}

/* Gives the owner's pidfd, which stays the event source's. */
static int watch_owner(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    AUTO(close) int pidfd = pidfd_open(sandbox->owner, 0);
    int r = pidfd < 0 ? -errno
                      : sd_event_add_io(sandbox->agent->loop, &sandbox->owner_exit, pidfd, EPOLLIN,
                                        on_owner_exit, pin);

    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(sandbox->owner_exit, true);
    return TAKE_FD(pidfd);
}

/* Called inside the sandbox's namespace. */
static int connect_netfilter(struct pin *pin, struct error *error)
{
    struct sandbox *sandbox = pin->sandbox;
    int r = netns_cookie(&pin->netns_cookie);

    if (r < 0)
        return error_set(error, -r, "cannot identify the sandbox's network namespace: %m");
    r = netfilter_open(&sandbox->netfilter, sandbox->agent->layout.instance, error);
    if (r == 0)
        pin->netfilter = &sandbox->netfilter;
    return r;
}

static union socket_address gateway_address(const struct sandbox *sandbox)
{
    return (union socket_address){.v4 = {AF_INET, htons(sandbox->port), {htonl(INADDR_LOOPBACK)}}};
}

static int open_listener(struct sandbox *sandbox, struct error *error)
{
    uint16_t port = socket_address_port(&sandbox->agent->config->gateway.listen);
    uint32_t mark = GATEWAY_SOCKET_MARK;
    struct stat found;

    sandbox->port = port >= IPPORT_RESERVED ? port : FALLBACK_PORT;

    union socket_address address = gateway_address(sandbox);
    sandbox->listener = socket_listen_tcp(&address, "gateway.listen", error);
    if (sandbox->listener < 0)
        return sandbox->listener;
    if (setsockopt(sandbox->listener, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) < 0 ||
        fstat(sandbox->listener, &found) < 0)
        return error_set(error, errno, "cannot mark the sandbox's listener: %m");
    sandbox->listener_inode = found.st_ino;
    return 0;
}

static int make_network(struct pin *pin, struct error *error)
{
    AUTO(netns_leave) int home = netns_enter_new();
    int r = home < 0 ? home : (pin->sandbox->netns = netns_open());

    if (r >= 0)
        r = interface_bring_up(LOOPBACK_IFINDEX);
    if (r < 0)
        return error_set(error, -r,
                         "cannot make a network namespace: %m. See the sysctl "
                         "user.max_net_namespaces.");
    r = probe_topology(error);
    if (r == 0)
        r = open_listener(pin->sandbox, error);
    return r < 0 ? r : connect_netfilter(pin, error);
}

static int build(struct agent *agent, struct pin *pin, struct error *error)
{
    int r = watch_owner(pin);

    if (r < 0)
        return error_set(error, -r,
                         "cannot watch the calling process: %m. Call from the agent's PID "
                         "namespace, or from one below it.");
    r = folder_make(pin->spec.target, 0755);
    if (r < 0)
        return error_set(error, -r, "cannot make the cgroup %s: %m", pin->spec.target);

    r = walls_locate(pin, &pin->raised.target, error);
    if (r == 0)
        r = make_network(pin, error);
    if (r == 0)
        r = walls_raise(agent, pin, error);
    if (r == 0 && pin->state != PIN_ENFORCED)
        return error_set(error, EHOSTDOWN, "%s is frozen. Thaw it.", agent->sandbox_parent);
    return r;
}

static int fill_reply(struct rpc_call *call, const struct pin *pin)
{
    const int fds[] = {pin->sandbox->netns, pin->cgroup_fd, pin->sandbox->listener};

    for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);

        if (copy < 0)
            return error_set(&call->error, errno, "cannot hand over the sandbox: %m");
        call->reply_fds.fds[call->reply_fds.count++] = copy;
    }
    call->result = sandbox_to_json(pin);
    return 0;
}

static int refuse_without_gateway(struct rpc_call *call, const char *cause)
{
    return error_set_code(&call->error, ECONNREFUSED, "unavailable",
                          "the gateway cannot serve a sandbox: %s. Start it with `tower up "
                          "--detach`.",
                          cause);
}

static void on_listener_taken(const struct answer *answer, void *context)
{
    struct rpc_call *call = context;
    const char *id = json_string_value(json_object_get(call->result, "sandbox"));
    struct pin *pin = agent_find(call->context, id);

    if (answer->status < 0 && pin)
        end(pin);
    rpc_finish(call, answer->status < 0 ? refuse_without_gateway(call, answer->error.message) : 0);
}

static int hand_over(struct rpc_call *call, struct pin *pin)
{
    struct agent *agent = call->context;
    int r = fill_reply(call, pin);

    if (r < 0)
        return r;
    if (!peer_is_connected(&agent->gateway))
        agent->gateway_has_listeners = false;
    r = peer_call(&agent->gateway, "listener.add", naming(pin), pin->sandbox->listener,
                  on_listener_taken, call);
    return r < 0 ? refuse_without_gateway(call, "it is not running") : 0;
}

int sandbox_open(struct rpc_call *call)
{
    struct agent *agent = call->context;
    const struct operator_config *found;
    const char *operator_name;
    uint64_t random = 0;
    char id[sizeof(struct tower_id)];
    int r = rpc_unpack(call, "{s:s}", "operator", &operator_name);

    if (r < 0)
        return r;
    r = config_require_operator(agent->config, operator_name, &found, &call->error);
    if (r < 0)
        return error_set_code(&call->error, -r, "not_found", "%s", call->error.message);
    if (getrandom(&random, sizeof(random), 0) < 0)
        return error_set(&call->error, errno, "cannot name the sandbox: %m");
    snprintf(id, sizeof(id), "%012" PRIx64, random >> 16);

    struct pin *pin = sandbox_new(agent, id, operator_name);
    pin->sandbox->owner = call->caller.pid;
    r = agent_add(agent, pin, &call->error);
    if (r < 0) {
        sandbox_free(pin);
        return r;
    }

    r = build(agent, pin, &call->error);
    if (r == 0)
        r = hand_over(call, pin);
    if (r < 0) {
        cgroup_destroy(pin->spec.target);
        remove_sandbox(pin);
        return r;
    }
    ledger_save(agent); /* While the gateway works, and before the caller hears. */
    return RPC_LATER;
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
    end(pin);
    return RPC_LATER;
}

json_t *sandbox_to_json(const struct pin *pin)
{
    const struct sandbox *sandbox = pin->sandbox;
    union socket_address gateway = gateway_address(sandbox);
    json_t *object = json_pack("{s:s,s:s,s:s,s:s,s:i,s:s}", "sandbox", pin->id.text, "cgroup",
                               pin->spec.target, "gateway", socket_address_format(&gateway).text,
                               "operator", sandbox->operator_name, "pid", sandbox->owner, "started",
                               clock_format(sandbox->started).text);

    json_object_update_new(object, pin_to_json(pin));
    return object;
}

json_t *sandbox_save(const struct pin *pin)
{
    const struct sandbox *sandbox = pin->sandbox;

    return json_pack("{s:s,s:i,s:I,s:i,s:I,s:O}", "operator", sandbox->operator_name, "owner",
                     sandbox->ending ? 0 : sandbox->owner, "listener",
                     (json_int_t)sandbox->listener_inode, "port", sandbox->port, "started",
                     (json_int_t)sandbox->started, "drops", sandbox->drops);
}

/* Only the true owner has that socket, whoever has its process id by now. */
static int recover_network(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    struct error error;
    int pidfd = watch_owner(pin);

    if (pidfd < 0)
        return pidfd;
    sandbox->listener = process_copy_socket(pidfd, sandbox->owner, sandbox->listener_inode);
    if (sandbox->listener < 0)
        return sandbox->listener;
    sandbox->netns = ioctl(sandbox->listener, SIOCGSKNS);
    if (sandbox->netns < 0)
        return -errno;

    AUTO(netns_leave) int home = netns_enter(sandbox->netns);
    return home < 0 ? home : connect_netfilter(pin, &error);
}

struct pin *sandbox_restore(struct agent *agent, const char *id, json_t *saved, bool same_boot)
{
    json_int_t inode, started;
    const char *operator_name;
    struct error error;
    json_t *drops;
    int owner, port;

    if (json_unpack(saved, "{s:s,s:i,s:I,s:i,s:I,s:o}", "operator", &operator_name, "owner", &owner,
                    "listener", &inode, "port", &port, "started", &started, "drops", &drops) < 0)
        return NULL;

    struct pin *pin = sandbox_new(agent, id, operator_name);
    pin->sandbox->owner = owner;
    pin->sandbox->listener_inode = inode;
    pin->sandbox->port = port;
    pin->sandbox->started = started;
    json_array_extend(pin->sandbox->drops, drops);
    if (agent_add(agent, pin, &error) < 0) {
        sandbox_free(pin);
        return NULL;
    }
    if (!same_boot || recover_network(pin) < 0)
        log_info("sandbox %s has lost its owner, and ends", id);
    return pin;
}

void sandbox_tend(struct pin *pin, bool renew)
{
    struct error error;
    uint64_t target;

    if (pin->sandbox->ending || walls_locate(pin, &target, &error) < 0)
        return;
    if (!pin->netfilter || target == 0 || target != pin->raised.target)
        end(pin);
    else
        walls_inspect(pin->sandbox->agent, pin, renew);
}

static void on_listener_offered(const struct answer *answer, void *context)
{
    struct agent *agent = context;

    if (answer->status < 0)
        agent->gateway_has_listeners = false;
}

void sandboxes_offer_listeners(struct agent *agent)
{
    if (agent->gateway_has_listeners && peer_is_connected(&agent->gateway))
        return;
    agent->gateway_has_listeners = true;
    for (size_t i = 0; i < agent->pin_count && agent->gateway_has_listeners; i++) {
        const struct pin *pin = agent->pins[i];

        if (pin->sandbox && !pin->sandbox->ending)
            agent->gateway_has_listeners =
                peer_call(&agent->gateway, "listener.add", naming(pin), pin->sandbox->listener,
                          on_listener_offered, agent) == 0;
    }
}

static void sweep_one(const char *folder, uint64_t cgroup_id, void *context)
{
    struct agent *agent = context;
    const char *id = folder + strlen(agent->sandbox_parent);
    struct error error;

    (void)cgroup_id;
    if (*id++ != '/' || strchr(id, '/') || agent_find(agent, id))
        return;

    struct pin *pin = sandbox_new(agent, id, "");
    if (agent_add(agent, pin, &error) == 0)
        end(pin);
    else
        sandbox_free(pin);
}

void sandboxes_sweep(struct agent *agent)
{
    cgroup_walk(agent->sandbox_parent, sweep_one, agent);
}
