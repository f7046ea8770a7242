/* `tower up` and `tower down`. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/services/apply.h"
#include "cli/services/manager.h"
#include "cli/vault/stage.h"
#include "common/base/log.h"

static int chosen_services(struct invocation *call, unsigned *services)
{
    *services = call->arg_count == 0 ? ALL_SERVICES : 0;
    for (size_t i = 0; i < call->arg_count; i++) {
        enum service each = 0;

        while (each < CORE_SERVICE_COUNT && strcmp(call->args[i], service_name(each)) != 0)
            each++;
        if (each == CORE_SERVICE_COUNT)
            return usage_error(
                call,
                "there is no service \"%s\". Choose agent, gateway, governor, sandbox or "
                "vaultd.",
                call->args[i]);
        *services |= 1U << each;
    }
    return 0;
}

/* The services run as users of their own, who need to reach their folders below DIR. */
static int let_services_in(const struct layout *layout, struct error *error)
{
    struct stat found;

    if (layout->dir && (stat(layout->dir, &found) < 0 ||
                        chmod(layout->dir, found.st_mode | S_IXGRP | S_IXOTH) < 0))
        return error_set(error, errno, "cannot open %s to the services: %m", layout->dir);
    return 0;
}

static int stay_in_foreground(struct invocation *call)
{
    AUTO(manager_close) struct manager manager = MANAGER_CLOSED;
    sigset_t awaited;
    int status;

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGHUP);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    puts("Press Ctrl-C to stop.");
    fflush(stdout);

    while (waitpid(-1, &status, WNOHANG) == 0) {
        int received = sigwaitinfo(&awaited, NULL);

        if (received > 0 && received != SIGCHLD) {
            int r = manager_open(&manager, &call->layout, &call->error);
            return r < 0 ? r : manager_stop(&manager, ALL_SERVICES, &call->error);
        }
    }
    return status == 0 ? 0 : error_set(&call->error, ECHILD, "the supervisor died");
}

/* vaultd starts without its root key, so that it can be recovered. */
static void warn_if_sealed(const struct layout *layout)
{
    AUTO(json_decref) json_t *health = NULL;
    struct error ignored;

    rpc_call_once(layout, SERVICE_VAULTD, "health", NULL, &health, &ignored);
    if (strcmp(text_at(health, "status"), "sealed") == 0)
        log_warning("the vault is sealed, so calls that need a key get 503. `tower vault status` "
                    "says why.");
}

static void report_ready(const struct config *config, unsigned services)
{
    if (services == ALL_SERVICES) {
        printf("Tower is up. The gateway listens on %s.\n",
               socket_address_format(&config->gateway.listen).text);
        return;
    }
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++)
        if (services & 1U << each)
            printf("%s is running.\n", service_program(each));
}

/* Gives 1 if the services now depend on this process. */
static int bring_up(struct invocation *call, unsigned services)
{
    AUTO(config_free) struct config *config = NULL;
    AUTO(manager_close) struct manager manager = MANAGER_CLOSED;
    const struct layout *layout = &call->layout;
    bool detach = flag_given(call, "detach");

    int r = load_with_warnings(layout, &config, &call->error);
    if (r == 0)
        r = let_services_in(layout, &call->error);
    if (r == 0)
        r = manager_open(&manager, layout, &call->error);
    if (r == 0)
        r = apply_if_changed(config, layout, &call->error);
    if (r < 0)
        return r;

    key_sweep();

    int spawned = manager_supervise(&manager, detach, &call->error);
    r = spawned < 0 ? spawned : manager_start(&manager, services, &call->error);
    if (r < 0)
        return r;
    if (services & 1U << SERVICE_VAULTD)
        warn_if_sealed(layout);
    report_ready(config, services);
    return spawned && !detach;
}

static int run_up(struct invocation *call)
{
    unsigned services;
    int r = chosen_services(call, &services);

    if (r == 0)
        r = bring_up(call, services);
    return r > 0 ? stay_in_foreground(call) : r;
}

COMMAND(up) = {
    .name = "up",
    .group = GROUP_SERVICES,
    .args = "[SERVICE...]",
    .max_args = ANY_NUMBER,
    .summary = "Start the services, and restart them if they crash",
    .details = "SERVICE is agent, gateway, governor, sandbox or vaultd; the default is all. If one "
               "cannot start, those started with it are stopped again. Where Tower's systemd "
               "units are installed, they run the system instance.",
    .example = "sudo tower up --detach",
    .flags = (const struct flag[]){{.name = "detach", .help = "Return once they are ready"}, {0}},
    .run = run_up,
};

static int run_down(struct invocation *call)
{
    AUTO(manager_close) struct manager manager = MANAGER_CLOSED;
    unsigned services;
    int r = chosen_services(call, &services);

    if (r < 0)
        return r;
    if (access(call->layout.run, F_OK) < 0 && access(call->layout.config, F_OK) < 0)
        return error_set(&call->error, ENOENT, "there is no instance at %s. Check --dir.",
                         call->layout.config);
    r = manager_open(&manager, &call->layout, &call->error);
    return r < 0 ? r : manager_stop(&manager, services, &call->error);
}

COMMAND(down) = {
    .name = "down",
    .group = GROUP_SERVICES,
    .args = "[SERVICE...]",
    .max_args = ANY_NUMBER,
    .summary = "Stop the services",
    .details =
        "SERVICE is agent, gateway, governor, sandbox or vaultd; the default is all. Pins stay "
        "in the kernel, so pinned processes then reach nothing.",
    .example = "sudo tower down governor",
    .run = run_down,
};
