#include "governor/access/runs.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "governor/access/record.h"

void runs_init(struct runs *runs)
{
    AUTO(buffer_release) struct buffer id = {0};

    file_read("/proc/sys/kernel/random/boot_id", sizeof(runs->boot), &id);
    snprintf(runs->boot, sizeof(runs->boot), "%.36s", buffer_string(&id));
}

struct record run_to_record(const struct runs *runs, const char *node_id, json_t *started)
{
    return (struct record){
        .kind = RUN_KIND,
        .key = json_text_at(started, "sandbox"),
        .value = json_pack("{s:i,s:s,s:s,s:O}", "version", RECORD_VERSION, "node_id", node_id,
                           "boot", runs->boot, "started", started),
    };
}

/* It expires at once, whereas a removal would be kept for a month. */
struct record run_end_to_record(const struct run *run)
{
    return (struct record){RUN_KIND, json_text_at(run->started, "sandbox"),
                           json_pack("{s:i}", "version", RECORD_VERSION), clock_realtime(),
                           run->revision};
}

struct record run_stop_to_record(const char *sandbox, const char *actor)
{
    return (struct record){STOP_KIND, sandbox,
                           json_pack("{s:i,s:s}", "version", RECORD_VERSION, "actor", actor),
                           clock_realtime() + DAY};
}

static void run_free(void *value)
{
    struct run *run = value;

    if (!run)
        return;
    json_decref(run->started);
    free(run->node_id);
    free(run->stopped_by);
    free(run);
}

void runs_apply(struct runs *runs, const char *node_id, const struct record *record)
{
    const char *node, *boot;
    json_t *started;

    run_free(hashmap_remove(&runs->by_sandbox, slice_of(record->key)));
    run_free(hashmap_remove(&runs->elsewhere, slice_of(record->key)));
    if (record->expires || !record_unpack(record, "{s:s,s:s,s:o}", "node_id", &node, "boot", &boot,
                                          "started", &started))
        return;

    bool is_here = strcmp(node, node_id) == 0;
    struct run *run = NEW(struct run);
    run->node_id = xstrdup(node);
    run->started = json_incref(started);
    run->revision = record->revision;
    run->of_earlier_boot = is_here && strcmp(boot, runs->boot) != 0;
    hashmap_put(is_here ? &runs->by_sandbox : &runs->elsewhere, slice_of(record->key), run);
}

void runs_apply_stop(struct runs *runs, const struct record *record)
{
    struct run *run = runs_find_anywhere(runs, slice_of(record->key));
    const char *actor;

    if (run && !run->stopped_by && record_unpack(record, "{s:s}", "actor", &actor))
        run->stopped_by = xstrdup(actor);
}

struct run *runs_find_anywhere(const struct runs *runs, struct slice sandbox)
{
    return runs_find(runs, sandbox) ?: hashmap_get(&runs->elsewhere, sandbox);
}

struct run *runs_find(const struct runs *runs, struct slice sandbox)
{
    return hashmap_get(&runs->by_sandbox, sandbox);
}

void runs_release(struct runs *runs)
{
    hashmap_clear(&runs->by_sandbox, run_free);
    hashmap_clear(&runs->elsewhere, run_free);
}
