#include "agent/sandbox/limits.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/cgroup.h"

static const struct {
    const char *setting;
    const char *counters, *counter; /* Where hits show, */
    uint64_t noticeable;            /* and from which count they are worth a word. */
} files[] = {
    [LIMIT_MEMORY] = {"memory.max", "memory.events", "oom", 1},
    [LIMIT_PROCESSES] = {"pids.max", "pids.events", "max", 1},
    [LIMIT_CPUS] = {"cpu.max", "cpu.stat", "throttled_usec", SECOND},
};

static void hand_down(const char *folder, const char *controller)
{
    AUTO(free) char *path = xasprintf("%s/cgroup.subtree_control", folder);
    AUTO(free) char *order = xasprintf("+%s", controller);

    if (!cgroup_lists(folder, "cgroup.subtree_control", controller))
        file_write_at(AT_FDCWD, path, order);
}

/* Under systemd this never writes to the root, which is systemd's. The kernel lets nobody turn off
 * a controller there while the sandboxes' parent hands it down. */
void limits_enable_controllers(const struct agent *agent)
{
    struct error ignored;

    for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (run_limit_check_host(limit, agent->hierarchy, &ignored) == 0) {
            hand_down(agent->hierarchy, run_limit_controller(limit));
            hand_down(agent->sandbox_parent, run_limit_controller(limit));
        }
    }
}

static int set(const struct pin *pin, enum run_limit limit, uint64_t amount)
{
    AUTO(free)
    char *text = limit == LIMIT_CPUS ? xasprintf("%" PRIu64 " %d", amount, CPU_PERIOD)
                                     : xasprintf("%" PRIu64, amount);
    int r = file_write_at(pin->cgroup_fd, files[limit].setting, text);

    if (r < 0 || limit != LIMIT_MEMORY)
        return r;
    r = file_write_at(pin->cgroup_fd, "memory.swap.max", "0");
    return r == -ENOENT ? 0 : r; /* A kernel without swap. */
}

static json_t *warning_for(const struct agent *agent, const struct profile *profile,
                           enum run_limit limit)
{
    struct error cause;

    if (run_limit_check_host(limit, agent->hierarchy, &cause) == 0)
        error_format(&cause, 0, "", "the kernel refused \"+%s\" in %s/cgroup.subtree_control.",
                     run_limit_controller(limit), agent->hierarchy);
    return json_sprintf(LIMIT_NOT_APPLIED, profile->name, run_limit_name(limit), cause.message);
}

int limits_apply(const struct agent *agent, const struct pin *pin, const struct profile *profile,
                 json_t *reply, struct error *error)
{
    const struct run_limits *named = &profile->limits.run;
    struct run_limits limits = run_limits_resolve(named, agent->sandbox_parent);
    json_t *warnings = json_array();

    json_object_set_new(reply, "warnings", warnings);
    json_object_set_new(reply, "memory_folder_size",
                        json_integer((json_int_t)run_limits_folder_size(&limits)));
    for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++) {
        int r = limits.of[limit] ? set(pin, limit, limits.of[limit]) : 0;

        if (r < 0 && r != -ENOENT)
            return error_set(error, -r, "cannot set %s of %s: %m. Change profiles.%s.limits.%s.",
                             files[limit].setting, pin->spec.target, profile->name,
                             run_limit_name(limit));
        if (r < 0 && named->of[limit])
            json_array_append_new(warnings, warning_for(agent, profile, limit));
    }
    return 0;
}

void limits_list_hit(const char *folder, json_t *hit)
{
    for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (cgroup_number(folder, files[limit].counters, files[limit].counter) <
            files[limit].noticeable)
            continue;

        uint64_t amount = cgroup_number(folder, files[limit].setting, NULL);
        json_t *value = limit == LIMIT_CPUS ? json_real((double)amount / CPU_PERIOD)
                                            : json_integer((json_int_t)amount);
        json_array_append_new(
            hit, json_pack("{s:s,s:o}", "limit", run_limit_name(limit), "value", value));
    }
}
