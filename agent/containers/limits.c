#include "agent/containers/limits.h"

#include <sys/stat.h>

#include "agent/sandbox/limits.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/host/cgroup.h"
#include "common/state/container_tokens.h"

static json_int_t shortages_in(const char *cgroup)
{
    return (json_int_t)cgroup_number(cgroup, "memory.events", "oom");
}

/* `known` is NULL if the container is not. */
static void report_once(struct agent *agent, json_t *known, const char *limit, json_t *value)
{
    const char *container = json_text_at(known, "container");

    if (json_object_get(known, limit))
        return;
    json_object_set_new(known, limit, json_true());
    log_warning("container %s ran into its limit on %s", container ?: "(gone)", limit);
    outbox_add(&agent->outbox, json_pack("{s:s,s:I,s:s,s:s*,s:s,s:O*}", "event", "container.limit",
                                         "time", (json_int_t)clock_realtime(), "operator",
                                         agent->config->stack.operator_name, "container", container,
                                         "limit", limit, "value", value));
    agent->unsaved = true;
}

/* Its cgroup is ID, or docker-ID.scope under systemd. */
static json_t *get_to_know(const char *cgroup, const char *name)
{
    const char *id = strrchr(name, '-') ? strrchr(name, '-') + 1 : name;

    return json_pack("{s:o,s:I}", "container", text_to_json((struct slice){id, strnlen(id, 12)}),
                     "memory_max", (json_int_t)cgroup_number(cgroup, "memory.max", NULL));
}

static void visit(struct agent *agent, const char *cgroup, json_t *known)
{
    AUTO(json_decref) json_t *hits = json_array();
    json_int_t shortages = shortages_in(cgroup), before = json_number_at(known, "shortages");
    json_t *hit;
    size_t index;

    if (shortages > before) {
        agent->containers.shortages += shortages - before;
        json_object_set_new(known, "shortages", json_integer(shortages));
    }
    limits_list_hit(cgroup, hits);
    json_array_foreach(hits, index, hit)
        report_once(agent, known, json_text_at(hit, "limit"), json_object_get(hit, "value"));
}

/* A container that dies for lack of memory takes its counters along, but the parent's remain. */
static void blame_the_vanished(struct agent *agent, json_t *vanished)
{
    json_t *known =
        json_object_size(vanished) == 1 ? json_object_iter_value(json_object_iter(vanished)) : NULL;

    report_once(agent, known, run_limit_name(LIMIT_MEMORY), json_object_get(known, "memory_max"));
}

void containers_report_limits(struct agent *agent)
{
    struct containers *containers = &agent->containers;
    AUTO(free) char *parent = xasprintf("%s" RUNTIME_CGROUP, agent->hierarchy);
    AUTO(closedir) DIR *folder = opendir(parent);
    struct stat status;

    if (!folder || fstat(dirfd(folder), &status) < 0)
        return;

    AUTO(json_decref) json_t *vanished = TAKE_PTR(containers->known);
    json_int_t shortages = shortages_in(parent);

    containers->known = json_object();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;

        AUTO(free) char *cgroup = xasprintf("%s/%s", parent, entry->d_name);
        AUTO(free) char *key = xasprintf("%lu", entry->d_ino);
        json_t *known =
            json_incref(json_object_get(vanished, key)) ?: get_to_know(cgroup, entry->d_name);

        json_object_del(vanished, key);
        json_object_set_new(containers->known, key, known);
        visit(agent, cgroup, known);
    }

    bool is_new_parent = status.st_ino != containers->parent_id;
    if (!is_new_parent && shortages > containers->shortages)
        blame_the_vanished(agent, vanished);
    if (is_new_parent || shortages > containers->shortages)
        containers->shortages = shortages;
    containers->parent_id = status.st_ino;
}
