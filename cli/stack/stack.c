#include "cli/stack/stack.h"

#include "cli/base/admin.h"
#include "cli/base/process.h"
#include "common/base/memory.h"
#include "common/files/file.h"

#define RUNNING_VERSION 1

char *stack_path(const struct layout *layout, const char *name)
{
    return xasprintf("%s/stack/%s", layout->state, name);
}

char *stack_shared_path(const char *name)
{
    AUTO(free) char *folder = process_sibling("../share/tower");

    return xasprintf("%s/%s", folder, name);
}

static int read_running(struct stack *stack, struct error *error)
{
    AUTO(free) char *path = stack_path(stack->layout, "running.json");
    json_int_t network;
    int version = 0, topology_only;

    stack->settings = stack->config->stack;
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;

    AUTO(json_decref) json_t *running = json_load_file(path, JSON_REJECT_DUPLICATES, NULL);
    int r = json_unpack(running, "{s:i,s:I,s:b}", "version", &version, "network", &network,
                        "topology_only", &topology_only);
    if (version > RUNNING_VERSION)
        return error_set(error, ENOTSUP,
                         "%s has version %d, and this Tower reads version %d. Upgrade Tower.", path,
                         version, RUNNING_VERSION);
    if (r < 0)
        return error_set(error, EINVAL, "%s is damaged. Remove it, and run `tower stack down`.",
                         path);
    stack->is_up = true;
    stack->topology_only = topology_only;
    stack->settings.network = (uint32_t)network;
    return 0;
}

int stack_open(struct stack *stack, const struct layout *layout, struct error *error)
{
    int r = config_load_applied(layout, &stack->config, error);

    stack->layout = layout;
    return r < 0 ? r : read_running(stack, error);
}

int stack_open_to_start(struct stack *stack, const struct layout *layout, bool topology_only,
                        struct error *error)
{
    const struct operator_config *who;
    int r = config_load(layout->config, &stack->config, error);

    stack->layout = layout;
    if (r == 0)
        r = read_running(stack, error);
    if (r == 0)
        r = config_require_operator(stack->config, stack->settings.operator_name, &who, error);
    if (r < 0)
        return r;

    if (stack->settings.network != stack->config->stack.network)
        return error_set(error, EBUSY,
                         "stack.network has changed while the stack is up. Run `tower stack down` "
                         "first.");
    if (stack->is_up && stack->topology_only != topology_only)
        return error_set(error, EBUSY,
                         "the stack was started %s --topology-only. Run `tower stack down` first.",
                         topology_only ? "without" : "with");
    if (stack->settings.override && access(stack->settings.override, R_OK) < 0)
        return error_set(error, errno, "cannot read %s: %m. Correct stack.override.",
                         stack->settings.override);
    stack->topology_only = topology_only;
    return 0;
}

int stack_mark_up(struct stack *stack, struct error *error)
{
    AUTO(free) char *path = stack_path(stack->layout, "running.json");
    AUTO(json_decref)
    json_t *running =
        json_pack("{s:i,s:I,s:b}", "version", RUNNING_VERSION, "network",
                  (json_int_t)stack->settings.network, "topology_only", stack->topology_only);
    AUTO(free) char *text = json_dumps(running, 0);
    AUTO(free) char *staged = NULL;
    int r = file_stage(path, slice_of(text), 0600, &staged);

    if (r < 0)
        return error_set(error, -r, "cannot write %s: %m", path);
    r = admin_commit(stack->layout, "stack.up", stack->topology_only ? "topology only" : "pinned",
                     staged, path, error);
    stack->is_up = r == 0;
    return r;
}

void stack_mark_down(struct stack *stack)
{
    AUTO(free) char *path = stack_path(stack->layout, "running.json");

    unlink(path);
    stack->is_up = false;
}
