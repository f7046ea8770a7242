/* Sandboxes across a restart of the agent or of the gateway. */

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "agent/host/cgroup.h"
#include "agent/host/netns.h"
#include "agent/sandbox/life.h"
#include "common/base/log.h"
#include "common/ipc/rpc.h"
#include "common/wire/capture.h"

json_t *sandbox_save(const struct pin *pin)
{
    const struct sandbox *sandbox = pin->sandbox;

    return json_pack("{s:s,s:i,s:I,s:i,s:I,s:O}", "operator", sandbox->operator_name, "owner",
                     sandbox->ending ? 0 : sandbox->owner, "listener",
                     (json_int_t)sandbox->listener_inode, "port", sandbox->port, "started",
                     (json_int_t)sandbox->started, "drops", sandbox->drops);
}

static int fetch_doors(const struct pin *pin, struct fd_list *fds)
{
    AUTO(free) char *path = layout_keeper_socket(&pin->sandbox->agent->layout, pin->id.text);
    AUTO(rpc_close) struct rpc_client keeper = RPC_CLIENT_CLOSED;
    struct error ignored;
    struct stat found;
    int r = rpc_connect_path(&keeper, path, "the run's keeper", &ignored)
                ?: rpc_call_with_fds(&keeper, "listener", NULL, NULL, NULL, fds, &ignored);

    if (r < 0)
        return r;
    if (fds->count == 0 || fstat(fds->fds[DOOR_LISTENER], &found) < 0 ||
        found.st_ino != pin->sandbox->listener_inode)
        return -EPROTO;
    return 0;
}

/* The watch comes first. If the keeper answers after that, its process id was still its own. */
static int recover_network(struct pin *pin)
{
    struct sandbox *sandbox = pin->sandbox;
    struct error error;
    int r = sandbox_watch_owner(pin);

    if (r >= 0)
        r = fetch_doors(pin, &sandbox->doors);
    if (r < 0)
        return r;
    sandbox->netns = ioctl(sandbox->doors.fds[DOOR_LISTENER], SIOCGSKNS);
    if (sandbox->netns < 0)
        return -errno;

    AUTO(netns_leave) int home = netns_enter(sandbox->netns);
    return home < 0 ? home : sandbox_connect_netfilter(pin, &error);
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

static void on_listener_offered(const struct peer_answer *answer, void *context)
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
                peer_call(&agent->gateway, "listener.add", sandbox_naming(pin),
                          &pin->sandbox->doors, on_listener_offered, agent) == 0;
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
        sandbox_end(pin);
    else
        sandbox_free(pin);
}

void sandboxes_sweep(struct agent *agent)
{
    cgroup_walk(agent->sandbox_parent, sweep_one, agent);
}
