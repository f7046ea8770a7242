#include "common/host/run_limits.h"

#include <libgen.h>
#include <string.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "common/base/memory.h"
#include "common/host/cgroup.h"

#define DEFAULT_PROCESSES 4096

static const struct {
    const char *name, *controller;
    const char *systemd_setting; /* On a top slice, it turns the controller on at the root. */
} kinds[] = {
    [LIMIT_MEMORY] = {"memory", "memory", "MemoryAccounting=yes"},
    [LIMIT_PROCESSES] = {"processes", "pids", "TasksAccounting=yes"},
    [LIMIT_CPUS] = {"cpus", "cpu", "CPUWeight=100"},
};

const char *run_limit_name(enum run_limit limit)
{
    return kinds[limit].name;
}

const char *run_limit_controller(enum run_limit limit)
{
    return kinds[limit].controller;
}

/* In a container, the root of the hierarchy has a limit too. */
static uint64_t memory_within(const char *cgroup)
{
    AUTO(free) char *path = xstrdup(cgroup);
    uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

    for (char *folder = path; strlen(folder) > 1; folder = dirname(folder)) {
        uint64_t limit = cgroup_number(folder, "memory.max", NULL);

        least = limit ? MIN(least, limit) : least;
    }
    return least;
}

struct run_limits run_limits_resolve(const struct run_limits *named, const char *parent)
{
    struct run_limits limits = *named;

    limits.of[LIMIT_MEMORY] = named->of[LIMIT_MEMORY] ?: memory_within(parent) / 2;
    limits.of[LIMIT_PROCESSES] = named->of[LIMIT_PROCESSES] ?: DEFAULT_PROCESSES;
    return limits;
}

uint64_t run_limits_folder_size(const struct run_limits *resolved)
{
    return resolved->of[LIMIT_MEMORY] / 4;
}

/* The host's true root has no type, and is the one cgroup that may hold processes and also hand
 * controllers down. */
static bool is_occupied_container_root(const char *hierarchy)
{
    return cgroup_lists(hierarchy, "cgroup.type", "domain") &&
           cgroup_number(hierarchy, "cgroup.procs", NULL) > 0;
}

int run_limit_check_host(enum run_limit limit, const char *hierarchy, struct error *error)
{
    const char *controller = kinds[limit].controller;

    if (cgroup_lists(hierarchy, "cgroup.subtree_control", controller))
        return 0;
    if (!cgroup_lists(hierarchy, "cgroup.controllers", controller))
        return error_set(error, ENOTSUP,
                         "cgroup v2 has no %s controller here. Boot with "
                         "systemd.unified_cgroup_hierarchy=1 cgroup_no_v1=all, or give the "
                         "controller to the container that Tower runs in.",
                         controller);
    if (sd_booted() > 0)
        return error_set(error, EPERM,
                         "systemd has not turned on the %s controller. Run `systemctl set-property "
                         "system.slice %s`.",
                         controller, kinds[limit].systemd_setting);
    if (is_occupied_container_root(hierarchy))
        return error_set(error, EBUSY,
                         "%s holds processes, so it cannot hand down the %s controller. Move them "
                         "to a cgroup below it.",
                         hierarchy, controller);
    return 0;
}
