/* `tower stack up`, `down` and `compose`. */
#include <fcntl.h>

#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/base/process.h"
#include "cli/services/apply.h"
#include "cli/stack/compose.h"
#include "cli/stack/engine.h"
#include "cli/stack/limits.h"
#include "cli/stack/network.h"
#include "cli/stack/readiness.h"
#include "cli/stack/tokens.h"
#include "cli/stack/walls.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/ipc/rpc.h"
#include "common/keys/keyfile.h"
#include "common/state/container_tokens.h"

/* The first start makes the database. */
#define START_LIMIT (5 * MINUTE)
#define TOPOLOGY_ONLY_UID 1000

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const enum service contained[] = {SERVICE_VAULTD, SERVICE_GOVERNOR, SERVICE_GATEWAY};

/* Gives a descriptor that holds off other `up`s and `down`s. */
static int lock_stack(const struct layout *layout, struct error *error)
{
    AUTO(free) char *path = stack_path(layout, "");

    if (access(layout->config, F_OK) < 0)
        return error_set(error, errno, "cannot read %s: %m. Make it with `tower init`.",
                         layout->config);

    int lock = folder_make(layout->state, 0755) ?: folder_make(path, 0700) ?: folder_lock(path);

    return lock < 0 ? error_set(error, -lock, "cannot use %s: %m", path) : lock;
}

static int refuse_host_services(const struct stack *stack, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LEN(contained); i++)
        if (readiness_on_host(stack->layout, contained[i]))
            return error_set(error, EBUSY,
                             "%s runs on this host, and the stack would take its place. Stop the "
                             "services with `tower down` first.",
                             service_program(contained[i]));
    return 0;
}

static int make_folder(const char *path, mode_t mode, struct error *error)
{
    int r = folder_make(path, mode);

    return r < 0 ? error_set(error, -r, "cannot make %s: %m", path) : 0;
}

static int make_folders_and_keys(const struct layout *layout, struct error *error)
{
    static const char *const folders[] = {"keys", "tokens", "postgres"};
    static const char *const keys[] = {"keys/gateway", "keys/panel", "keys/sign-in", "keys/store"};
    int r = 0;

    for (size_t i = 0; r == 0 && i < ARRAY_LEN(contained); i++)
        r = make_folder(layout->run_of[contained[i]], 0711, error)
                ?: make_folder(layout->state_of[contained[i]], 0700, error);
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(folders); i++) {
        AUTO(free) char *path = stack_path(layout, folders[i]);

        r = make_folder(path, 0700, error);
    }
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(keys); i++) {
        AUTO(free) char *path = stack_path(layout, keys[i]);

        r = access(path, F_OK) == 0 ? 0 : keyfile_create_hex(path, error);
    }
    return r;
}

static int raise_walls(const struct stack *stack, struct error *error)
{
    AUTO(free) char *tower = process_sibling("tower");
    const char *dir = stack->layout->dir;

    if (!readiness_await(stack->layout, SERVICE_AGENT, 0) &&
        process_run(WORDS(tower, "up", "--detach", "agent", dir ? "--dir" : NULL, dir), NULL) != 0)
        return error_set(error, EIO,
                         "the stack does not start without the host's agent. `tower doctor` says "
                         "what is missing; --topology-only goes without the kernel's walls.");
    if (!readiness_await(stack->layout, SERVICE_SANDBOX, 0) &&
        process_run(WORDS(tower, "up", "--detach", "sandbox", dir ? "--dir" : NULL, dir), NULL) !=
            0)
        log_warning("the stack starts without the host's sandbox service, which `tower run` needs");
    return walls_close_bridges(stack->layout, &stack->settings, error);
}

/* What the wrapper does for a service, where there is no wrapper. */
static int stage_service_keys(struct key_handover *handover, struct error *error)
{
    static const char *const variables[] = {"TOWER_GATEWAY_KEY", "TOWER_PANEL_KEY",
                                            "TOWER_SIGN_IN_KEY", "TOWER_STORE_KEY",
                                            "TOWER_ROOT_KEY"};

    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        const char *path = getenv(variables[i]);
        int r = path && strcmp(path, "/dev/null") != 0
                    ? handover_add_file(handover, path, 0, &path, error)
                    : 0;

        if (r < 0)
            return r;
        setenv(variables[i], path ?: "/dev/null", true);
    }
    return 0;
}

static int stage_runtime_token(const struct stack *stack, struct key_handover *handover,
                               struct error *error)
{
    const char *token_file, *env_file;
    AUTO(close)
    int record = tokens_issue(stack, UNPINNED_CONTAINER, TOPOLOGY_ONLY_UID, handover, &token_file,
                              &env_file, error);

    if (record < 0)
        return record;
    setenv("TOWER_RUNTIME_TOKEN_KEY", token_file, true);
    setenv("TOWER_RUNTIME_ENV_KEY", env_file, true);
    return 0;
}

static int compose_or_fail(const struct stack *stack, const char *const *args, struct error *error)
{
    int r = compose_run(stack, args, error);

    return r > 0 ? error_set(error, EIO, "Docker Compose failed; its reason is above.") : r;
}

static int await_service(const struct layout *layout, enum service service, struct error *error)
{
    uint64_t deadline = clock_monotonic() + START_LIMIT;
    int r = 0;

    for (bool said = false; r == 0 && !readiness_await(layout, service, 3 * SECOND); said = true) {
        if (clock_monotonic() > deadline)
            return error_set(error, ETIMEDOUT,
                             "%s is not ready. `tower stack compose logs` has the reason.",
                             service_program(service));
        if (!said)
            printf("Waiting for %s\n", service_program(service));
        fflush(stdout);
        r = engine_check_services(error);
    }
    return r;
}

/* Compose 1 takes longer to start than a container does, so there are two calls and no more. */
static int start_containers(const struct stack *stack, struct error *error)
{
    AUTO(handover_release) struct key_handover handover = {0};
    int r = stack->topology_only ? stage_service_keys(&handover, error) : 0;

    if (r == 0)
        r = compose_or_fail(
            stack,
            WORDS("up", "--detach", "postgres", "vaultd", "governor", "egress-gateway", "panel"),
            error);
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(contained); i++)
        r = await_service(stack->layout, contained[i], error);
    if (r == 0)
        r = tokens_revoke_leftovers(stack->layout, error);
    if (r == 0 && stack->topology_only)
        r = stage_runtime_token(stack, &handover, error);
    return r < 0 ? r : compose_or_fail(stack, WORDS("up", "--detach", "--remove-orphans"), error);
}

static void warn_if_sealed(const struct layout *layout)
{
    AUTO(json_decref) json_t *status = NULL;
    struct error ignored;

    rpc_call_once(layout, SERVICE_VAULTD, "status", NULL, &status, &ignored);

    const char *why = json_text_at(status, "message");
    if (why)
        log_warning("the vault is sealed, so provider calls will fail: %s", why);
}

static void report_up(const struct stack *stack)
{
    const struct stack_config *settings = &stack->settings;
    AUTO(free) char *key = stack_path(stack->layout, "keys/sign-in");

    printf("The stack is up. %s runs as the operator \"%s\" and finds the gateway at %s.\n"
           "The panel is at http://127.0.0.1:%u/?key=KEY, with the KEY in %s.\n",
           settings->image, settings->operator_name, network_gateway(settings).text,
           settings->panel_port, key);
    fflush(stdout);
    warn_if_sealed(stack->layout);
    limits_warn(stack);
    if (stack->topology_only)
        log_warning("topology only: there are no kernel walls. The runtime can reach this host "
                    "and other containers on its network, and no drop is recorded.");
}

static int run_up(struct invocation *call)
{
    AUTO(stack_release) struct stack stack = {0};
    struct error *error = &call->error;
    AUTO(close) int lock = lock_stack(&call->layout, error);

    if (lock < 0)
        return lock;

    int r = stack_open_to_start(&stack, &call->layout, flag_given(call, "topology-only"), error);
    if (r == 0)
        r = refuse_host_services(&stack, error);
    if (r == 0)
        r = engine_check(&stack, error);
    if (r == 0)
        r = compose_set_variables(&stack, error);
    if (r == 0)
        r = make_folders_and_keys(&call->layout, error);
    if (r == 0)
        r = apply_if_changed(stack.config, &call->layout, error);
    if (r >= 0)
        r = stack.topology_only ? 0 : raise_walls(&stack, error);
    if (r == 0)
        r = stack_mark_up(&stack, error);
    if (r == 0)
        r = start_containers(&stack, error);
    if (r < 0)
        return r;

    admin_deliver(&call->layout);
    report_up(&stack);
    return 0;
}

COMMAND(stack_up) = {
    .name = "stack up",
    .group = GROUP_SERVICES,
    .summary = "Start the services and an agent as Docker containers",
    .details = "The `stack` section of the configuration names the agent's image, and runc or "
               "runsc. Run again, it restarts only what has changed. Other commands, such as "
               "`secret set`, `log` and `reload`, work as they do with `tower up`.",
    .example = "sudo tower stack up",
    .flags =
        (const struct flag[]){
            {"topology-only", NULL, "Go without the kernel's walls, where the host can have none"},
            {0},
        },
    .run = run_up,
};

static int run_down(struct invocation *call)
{
    AUTO(stack_release) struct stack stack = {0};
    struct error *error = &call->error;
    AUTO(close) int lock = lock_stack(&call->layout, error);
    int r = lock < 0 ? lock : stack_open(&stack, &call->layout, error);

    if (r == 0)
        r = compose_set_variables(&stack, error);
    if (r < 0)
        return r;

    /* The row comes first, while a governor is there to take it. */
    r = stack.is_up
            ? admin_commit(&call->layout, "stack.down", stack.settings.image, NULL, NULL, error)
            : 0;
    if (r < 0)
        return r;
    admin_deliver(&call->layout);
    tokens_revoke(&call->layout, NULL);
    r = compose_or_fail(&stack, WORDS("down", "--remove-orphans"), error);
    if (r == 0)
        stack_mark_down(&stack);
    return r;
}

COMMAND(stack_down) = {
    .name = "stack down",
    .group = GROUP_SERVICES,
    .summary = "Remove the stack's containers and networks",
    .details = "Secrets, the audit log, the agent's /work and the pins are kept.",
    .example = "sudo tower stack down",
    .run = run_down,
};

static int run_compose(struct invocation *call)
{
    AUTO(stack_release) struct stack stack = {0};
    int r = stack_open(&stack, &call->layout, &call->error);

    if (r == 0)
        r = compose_set_variables(&stack, &call->error);
    return r < 0 ? r : compose_run(&stack, (const char *const *)call->args, &call->error);
}

COMMAND(stack_compose) = {
    .name = "stack compose",
    .group = GROUP_SERVICES,
    .args = "ARGS...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .summary = "Run Docker Compose with the stack's files and variables",
    .example = "sudo tower stack compose exec agent-runtime bash",
    .run = run_compose,
};
