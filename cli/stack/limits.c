#include "cli/stack/limits.h"

#include <fcntl.h>

#include "cli/stack/spec.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/host/cgroup.h"
#include "common/state/container_tokens.h"

static const struct profile *profile_of(const struct stack *stack)
{
    const struct operator_config *who =
        config_operator(stack->config, slice_of(stack->settings.operator_name));

    return who ? who->profile : NULL;
}

/* What systemd has left off, it turns on when the runtime asks. */
static bool is_available(enum run_limit limit, struct error *cause)
{
    const char *hierarchy;
    int r = cgroup_hierarchy(&hierarchy, cause) ?: run_limit_check_host(limit, hierarchy, cause);

    return r == 0 || r == -EPERM;
}

void limits_warn(const struct stack *stack)
{
    const struct profile *profile = profile_of(stack);
    struct error cause = {.message = "--topology-only goes without limits. Set it in an override."};

    for (enum run_limit limit = 0; profile && limit < LIMIT_COUNT; limit++)
        if (profile->limits.run.of[limit] && (stack->topology_only || !is_available(limit, &cause)))
            log_warning(LIMIT_NOT_APPLIED, profile->name, run_limit_name(limit), cause.message);
}

static bool has_empty_tmp(const json_t *spec)
{
    const char *root = json_text_at(json_object_get(spec, "root"), "path");
    AUTO(free) char *path = xasprintf("%s/tmp", root ?: "");
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    size_t entries = 0;

    while (folder && entries <= 2 && readdir(folder))
        entries++;
    return folder ? entries <= 2 : errno == ENOENT;
}

int limits_write(const struct stack *stack, bool is_gvisor, json_t *spec, struct error *error)
{
    const struct operator_config *who;
    const char *hierarchy;
    struct error ignored;
    int r = cgroup_hierarchy(&hierarchy, error);

    if (r == 0)
        r = config_require_operator(stack->config, stack->settings.operator_name, &who, error);
    if (r != 0)
        return r;

    AUTO(free) char *parent = xasprintf("%s" RUNTIME_CGROUP, hierarchy);
    struct run_limits limits = run_limits_resolve(&who->profile->limits.run, parent);
    limits.of[LIMIT_MEMORY] = spec_limit(spec, LIMIT_MEMORY) ?: limits.of[LIMIT_MEMORY];

    for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (limits.of[limit] && !spec_limit(spec, limit) && is_available(limit, &ignored))
            spec_set_limit(spec, limit, limits.of[limit]);

    /* gVisor would put a tmpfs of no size there. */
    if (is_gvisor && has_empty_tmp(spec))
        spec_mount_tmp(spec);
    spec_size_memory_folders(spec, run_limits_folder_size(&limits));
    limits_warn(stack);
    return 0;
}
