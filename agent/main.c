/* tower-agent raises, proves and repairs the kernel's walls. A folder uses only those below it.
 *
 *   sandbox/, containers/   the lives of runs and of the stack's containers
 *   walls/                  both walls of a pin together: raising, probing, reporting
 *   state/                  the list of pins, its ledger, and what goes to the governor
 *   bpf/, nft/, drops/      each wall by itself, and what they have stopped
 *   pin/                    one pin
 *   host/, base/            the kernel's interfaces; flows, specs and calls */
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>

#include "agent/calls.h"
#include "agent/checkup.h"
#include "agent/host/netns.h"
#include "agent/pins.h"
#include "agent/privileges.h"
#include "agent/sandbox/sandbox.h"
#include "agent/state/courier.h"
#include "agent/state/ledger.h"
#include "agent/walls/capture.h"
#include "agent/walls/report.h"
#include "agent/watch.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/cgroup.h"
#include "common/host/service.h"
#include "common/net/socket.h"

#define MAX_CALL (64 * 1024)
#define EXIT_USAGE 2

static const char usage[] =
    "Usage: tower-agent [--dir DIR | --checkup]\n"
    "\n"
    "Raises, proves, watches and repairs Tower's BPF and nftables walls, and reports their drops.\n"
    "The walls stay when it stops. `tower up` starts it.\n"
    "--checkup tries trial pins in private namespaces, and prints JSON for `tower doctor`.\n";

static int reach_kernel(struct agent *agent, struct error *error)
{
    int r = cgroup_hierarchy(&agent->hierarchy, error);

    if (r < 0)
        return r;
    agent->sandbox_parent = xasprintf("%s/tower-%s", agent->hierarchy, agent->layout.instance);

    r = netns_cookie(&agent->netns_cookie);
    if (r < 0)
        return error_set(error, -r,
                         "cannot identify the network namespace: %m. Use Linux 6.1 or later.");
    r = netfilter_open(&agent->netfilter, agent->layout.instance, error);
    if (r == 0)
        r = programs_load(&agent->programs, agent->layout.instance, error);
    malloc_trim(0); /* libbpf has read all of the kernel's types, and freed them. */
    return r;
}

/* Drops from while no agent ran are collected first, before any counter can be made anew. */
static int adopt(struct agent *agent, struct error *error)
{
    captures_follow_grants(agent);

    int r = pins_load(agent, error);

    if (r == 0)
        r = ledger_load(agent, sandbox_restore, error);
    if (r < 0)
        return r;
    sandboxes_sweep(agent);
    report_all_drops(agent);
    watch_inspect(agent, true);
    ledger_save(agent);
    return 0;
}

static void let_go(struct agent *agent)
{
    config_follower_free(TAKE_PTR(agent->follower));
    report_all_drops(agent);
    courier_take_leave(agent);
    health_release(&agent->health);
    peer_close(&agent->orders.sandbox_service, -ECANCELED);
    peer_close(&agent->vaultd, -ECANCELED);
    peer_close(&agent->gateway, -ECANCELED);
    peer_close(&agent->governor, -ECANCELED);
    ledger_save(agent);

    if (agent->pin_count == 0)
        folder_remove(agent->programs.folder);
    rmdir(agent->sandbox_parent);
    journal_stop(&agent->journal);
}

static int serve(struct agent *agent, int listener, struct error *error)
{
    char *const *sockets = agent->layout.socket_of;
    struct rpc_options options = {agent_methods, agent, MAX_CALL};
    AUTO(rpc_server_free) struct rpc_server *server = rpc_server_new(agent->loop, &options);
    int r = rpc_server_listen(server, listener);

    peer_init(&agent->gateway, agent->loop, sockets[SERVICE_GATEWAY]);
    peer_init(&agent->governor, agent->loop, sockets[SERVICE_GOVERNOR]);
    peer_init(&agent->vaultd, agent->loop, sockets[SERVICE_VAULTD]);
    peer_init(&agent->orders.sandbox_service, agent->loop, sockets[SERVICE_SANDBOX]);
    health_init(&agent->health, agent->loop, &agent->layout);
    if (r >= 0)
        r = journal_start(&agent->journal);
    if (r >= 0)
        r = watch_start(agent);
    if (r < 0)
        return error_set(error, -r, "cannot set up the event loop: %m");

    r = adopt(agent, error);
    if (r < 0)
        return r;
    r = service_run(agent->loop, error);
    let_go(agent);
    return r;
}

static void adopt_config(void *context, void *config)
{
    struct agent *agent = context;
    AUTO(config_free) struct config *before = agent->config;

    agent->config = config;
    captures_rewrite(agent);

    /* The walls guard the gateway's address. */
    if (before && strcmp(socket_address_format(&before->gateway.listen).text,
                         socket_address_format(&agent->config->gateway.listen).text) != 0) {
        watch_inspect(agent, true);
        ledger_save(agent);
    }
}

static int run(struct agent *agent, struct error *error)
{
    int r = service_prepare(SERVICE_AGENT, &agent->layout, error);

    if (r < 0)
        return r;
    r = sd_event_default(&agent->loop);
    if (r < 0)
        return error_set(error, -r, "cannot set up the event loop: %m");
    r = config_follower_new(agent->loop, &agent->layout,
                            &(struct config_user){agent, .adopt = adopt_config}, &agent->follower,
                            error);
    if (r < 0)
        return r;

    /* First, since it also shows that no other agent serves this instance. */
    AUTO(close)
    int listener = socket_listen_unix(agent->layout.socket_of[SERVICE_AGENT], 0666, -1, error);
    r = listener < 0 ? listener : privileges_reduce(error);
    if (r == 0)
        r = reach_kernel(agent, error);
    return r < 0 ? r : serve(agent, TAKE_FD(listener), error);
}

static int print_checkup(void)
{
    AUTO(json_decref) json_t *results = checkup_run();

    return json_dumpf(results, stdout, JSON_INDENT(2)) < 0 || putchar('\n') < 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"dir", required_argument, NULL, 'd'},
                                            {"checkup", no_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    static struct agent agent;
    const char *dir = NULL;
    struct error error;

    for (int option;
         (option = getopt_long(argc, argv, "", options, NULL)) != -1 || optind < argc;) {
        if (option == 'h' || option == 'v')
            return fputs(option == 'h' ? usage : "tower-agent " TOWER_VERSION "\n", stdout) < 0;
        if (option == 'c')
            return print_checkup();
        if (option != 'd') {
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
        dir = optarg;
    }
    layout_init(&agent.layout, dir);
    return run(&agent, &error) < 0 ? service_fail(&error) : EXIT_SUCCESS;
}
