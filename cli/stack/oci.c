/* Tower's wrappers around an OCI runtime, which Docker calls in place of runc or runsc:
 *
 *   create   checks and limits config.json, stages keys, runs the runtime, and removes the keys
 *   start    raises the walls, leads the container to the gateway, and only then runs the runtime
 *   delete   revokes the container's token
 *
 * Any other call passes through. The walls go up at `start` and not in a hook, because that is the
 * one moment at which every Docker has made the veth and none of the image's code has run. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "cli/base/command.h"
#include "cli/base/process.h"
#include "cli/stack/limits.h"
#include "cli/stack/links.h"
#include "cli/stack/network.h"
#include "cli/stack/runtime_call.h"
#include "cli/stack/spec.h"
#include "cli/stack/tokens.h"
#include "cli/stack/walls.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/secret.h"
#include "common/files/file.h"

#define TOKEN_FILE KEYS_FOLDER "runtime-token"
#define ENV_FILE KEYS_FOLDER "runtime-env"

struct wrapper {
    struct runtime_call runtime;
    struct stack stack;
    bool pins; /* An agent's container, and not one of Tower's services. */
    int token_record;
    struct error *error;
};

static int run_runtime(const struct wrapper *wrapper, const char *const *argv, struct buffer *out)
{
    int r = process_run(argv, out);

    return r < 0 ? error_set(wrapper->error, -r, "cannot run %s: %m. Install it.", argv[0]) : r;
}

static int pass_through(const struct wrapper *wrapper)
{
    char *const *argv = wrapper->runtime.argv;

    execvp(argv[0], argv);
    return error_set(wrapper->error, errno, "cannot run %s: %m. Install it.", argv[0]);
}

/* In place of Docker's resolver, which sends queries on from the host's side. */
static int name_resolver(struct wrapper *wrapper, json_t *spec)
{
    AUTO(free) char *path = stack_path(wrapper->stack.layout, "resolv.conf");
    struct address_text gateway = network_gateway(&wrapper->stack.settings);
    AUTO(free)
    char *text = xasprintf("nameserver %.*s\n", (int)strcspn(gateway.text, ":"), gateway.text);
    int r = file_update(path, slice_of(text), 0644);

    spec_mount_file(spec, path, "/etc/resolv.conf");
    return r < 0 ? error_set(wrapper->error, -r, "cannot write %s: %m", path) : 0;
}

static int prepare_agent(struct wrapper *wrapper, json_t *spec, struct key_handover *handover)
{
    AUTO(free) char *url = xasprintf("http://%s", network_gateway(&wrapper->stack.settings).text);
    const char *id = wrapper->runtime.id, *token_file = NULL, *env_file = NULL;
    int r = spec_confine(spec, id, wrapper->runtime.systemd_cgroup, wrapper->error);

    if (r == 0)
        r = limits_write(&wrapper->stack, runtime_is_gvisor(&wrapper->runtime), spec,
                         wrapper->error);
    if (r == 0)
        r = name_resolver(wrapper, spec);
    if (r == 0)
        r = wrapper->token_record = tokens_issue(&wrapper->stack, id, spec_user(spec), handover,
                                                 &token_file, &env_file, wrapper->error);
    if (r < 0)
        return r;
    spec_mount_file(spec, token_file, TOKEN_FILE);
    spec_mount_file(spec, env_file, ENV_FILE);
    spec_set_variable(spec, "NAIVE_RUNTIME_TOKEN_FILE", TOKEN_FILE);
    spec_set_variable(spec, "TOWER_GATEWAY", url);
    return 0;
}

static int prepare_service(struct wrapper *wrapper, json_t *spec, struct key_handover *handover)
{
    json_t *mount;
    size_t i;

    json_array_foreach(json_object_get(spec, "mounts"), i, mount) {
        const char *source, *destination, *staged;

        if (json_unpack(mount, "{s:s,s:s}", "source", &source, "destination", &destination) < 0 ||
            !slice_starts_with(slice_of(destination), SLICE(KEYS_FOLDER)) ||
            strcmp(source, "/dev/null") == 0)
            continue;

        int r = handover_add_file(handover, source, spec_user(spec), &staged, wrapper->error);
        if (r != 0)
            return r;
        json_object_set_new(mount, "source", json_string(staged));
    }
    return 0;
}

static int create(struct wrapper *wrapper)
{
    AUTO(handover_release) struct key_handover handover = {0};
    AUTO(free) char *path = xasprintf("%s/config.json", wrapper->runtime.bundle);
    AUTO(json_decref) json_t *spec = NULL;
    int r = spec_load(path, &spec, wrapper->error);

    if (r == 0)
        r = (wrapper->pins ? prepare_agent : prepare_service)(wrapper, spec, &handover);
    if (r == 0)
        r = spec_save(spec, path, wrapper->error);
    return r < 0 ? r : run_runtime(wrapper, (const char *const *)wrapper->runtime.argv, NULL);
}

static int find_process(struct wrapper *wrapper, pid_t *pid)
{
    AUTO(free) const char **argv = runtime_call_for_state(&wrapper->runtime);
    AUTO(buffer_release) struct buffer text = {0};
    int r = run_runtime(wrapper, argv, &text);

    if (r < 0)
        return r;

    AUTO(json_decref) json_t *state = json_loads(buffer_string(&text), 0, NULL);
    if (json_unpack(state, "{s:i}", "pid", pid) < 0 || *pid <= 0)
        return error_set(wrapper->error, ESRCH, "`%s state` names no process for the container",
                         argv[0]);
    return 0;
}

/* A container that is on another network has no gateway, and so nothing to be captured for. */
static int lead_to_gateway(struct wrapper *wrapper, pid_t pid)
{
    const struct stack *stack = &wrapper->stack;
    struct host own;
    int r =
        links_route_to_gateway(pid, network_gateway(&stack->settings).text, &own, wrapper->error);

    if (r < 0)
        return r == -ENETUNREACH ? 0 : r;
    return tokens_link(stack->layout, wrapper->runtime.id, own.name, wrapper->error);
}

/* The runsc of Debian 13 takes a namespace with net.core.rmem_default for the host's, and from
 * Linux 6.11 on all have it (google/gvisor#10704). spec_confine() has made the real check. */
static int hide_network_settings(struct error *error)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("tmpfs", "/proc/sys/net", "tmpfs", MS_RDONLY, NULL) < 0)
        return error_set(error, errno, "cannot cover /proc/sys/net for runsc: %m");
    return 0;
}

static int start(struct wrapper *wrapper)
{
    const struct stack *stack = &wrapper->stack;
    int r = walls_close_bridges(stack->layout, &stack->settings, wrapper->error);
    pid_t pid = 0;

    if (r == 0 && wrapper->pins)
        r = find_process(wrapper, &pid);
    if (r == 0 && wrapper->pins)
        r = walls_pin_container(stack->layout, &stack->settings, pid, wrapper->error);
    if (r == 0 && wrapper->pins)
        r = lead_to_gateway(wrapper, pid);
    if (r == 0 && wrapper->pins && runtime_is_gvisor(&wrapper->runtime))
        r = hide_network_settings(wrapper->error);
    return r < 0 ? r : pass_through(wrapper);
}

static int dispatch(struct wrapper *wrapper, const struct layout *layout)
{
    enum runtime_verb verb = wrapper->runtime.verb;

    if (verb == VERB_DELETE && wrapper->pins)
        tokens_revoke(layout, wrapper->runtime.id);
    if (verb == VERB_DELETE || verb == VERB_OTHER)
        return pass_through(wrapper);
    if (verb == VERB_CREATE_AND_START)
        return error_set(wrapper->error, ENOTSUP,
                         "`run` and `restore` leave no moment for pinning. Use `create` and then "
                         "`start`.");

    int r = stack_open(&wrapper->stack, layout, wrapper->error);
    if (r < 0)
        return r;
    if (!wrapper->stack.is_up)
        return error_set(wrapper->error, ENOENT,
                         "the stack is down, so this container has no gateway. Run `tower stack "
                         "up`.");
    return verb == VERB_CREATE ? create(wrapper) : start(wrapper);
}

/* containerd shows the user the last error in this file, and often nothing else. */
static void log_for_engine(const char *path, const struct error *error)
{
    AUTO(close) int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    AUTO(free) char *message = xasprintf("tower: %s", error->message);
    AUTO(json_decref)
    json_t *line =
        json_pack("{s:s,s:o,s:s}", "level", "error", "msg", text_to_json(slice_of(message)), "time",
                  clock_format(clock_realtime()).text);

    if (fd >= 0 && json_dumpfd(line, fd, 0) == 0)
        file_write_all(fd, SLICE("\n"));
}

static int wrap(struct invocation *call, bool pins)
{
    struct wrapper wrapper = {.pins = pins, .token_record = -1, .error = &call->error};

    secret_wipe_json();

    int r = runtime_call_parse(call->args, &wrapper.runtime, &call->error);
    if (r == 0)
        r = dispatch(&wrapper, &call->layout);
    if (r < 0 && wrapper.runtime.log)
        log_for_engine(wrapper.runtime.log, &call->error);
    auto_close(&wrapper.token_record);
    auto_stack_release(&wrapper.stack);
    return r;
}

static int run_pinned(struct invocation *call)
{
    return wrap(call, true);
}

COMMAND(oci_pinned) = {
    .name = "oci pinned",
    .group = GROUP_HIDDEN,
    .args = "RUNTIME ARGS...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .summary = "Call an OCI runtime, pinning each container before it starts",
    .example = "tower oci pinned runc start ID",
    .run = run_pinned,
};

static int run_service(struct invocation *call)
{
    return wrap(call, false);
}

COMMAND(oci_service) = {
    .name = "oci service",
    .group = GROUP_HIDDEN,
    .args = "RUNTIME ARGS...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .summary = "Call an OCI runtime for one of the stack's own services",
    .example = "tower oci service runc start ID",
    .run = run_service,
};
