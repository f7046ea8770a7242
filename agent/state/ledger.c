#include "agent/state/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"

#define VERSION 2

static char *path_of(const struct agent *agent, const char *suffix)
{
    return xasprintf("%s/ledger.json%s", agent->layout.state_of[SERVICE_AGENT], suffix);
}

/* Kernel objects last as long as this stays the same. */
static const char *boot_of(const struct agent *agent)
{
    static char boot[64];
    AUTO(buffer_release) struct buffer id = {0};

    if (!*boot) {
        file_read("/proc/sys/kernel/random/boot_id", sizeof(boot), &id);
        snprintf(boot, sizeof(boot), "%.36s/%" PRIu64, buffer_string(&id), agent->netns_cookie);
    }
    return boot;
}

static json_t *pin_save(const struct pin *pin)
{
    const struct raised *raised = &pin->raised;
    json_t *programs = json_array(), *tallies = json_object();

    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        json_array_append_new(programs, json_integer(raised->programs[hook]));
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        const struct drop_tally *tally = &pin->account.tallies[layer];

        json_object_set_new(tallies, layer_name(layer),
                            json_pack("{s:I,s:I,s:I}", "counter", (json_int_t)tally->counter,
                                      "owed", (json_int_t)tally->owed, "reported",
                                      (json_int_t)tally->reported));
    }
    return json_pack("{s:I,s:o,s:I,s:I,s:I,s:i,s:o,s:o*}", "target", (json_int_t)raised->target,
                     "programs", programs, "policy", (json_int_t)raised->policy_digest, "table",
                     (json_int_t)raised->table_digest, "junction",
                     (json_int_t)raised->junction_digest, "level", raised->cgroup_level, "tallies",
                     tallies, "sandbox", pin->life->save ? pin->life->save(pin) : NULL);
}

static void pin_restore(struct pin *pin, const json_t *saved, bool same_boot)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        const json_t *tally = json_object_get(json_object_get(saved, "tallies"), layer_name(layer));

        pin->account.tallies[layer] =
            (struct drop_tally){same_boot ? json_number_at(tally, "counter") : 0,
                                json_number_at(tally, "owed"), json_number_at(tally, "reported")};
    }
    if (!same_boot)
        return;

    pin->raised = (struct raised){.target = json_number_at(saved, "target"),
                                  .policy_digest = json_number_at(saved, "policy"),
                                  .table_digest = json_number_at(saved, "table"),
                                  .junction_digest = json_number_at(saved, "junction"),
                                  .cgroup_level = json_number_at(saved, "level")};
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        pin->raised.programs[hook] =
            json_integer_value(json_array_get(json_object_get(saved, "programs"), hook));
}

int ledger_load(struct agent *agent, sandbox_restorer *restore, struct error *error)
{
    AUTO(free) char *path = path_of(agent, "");
    AUTO(json_decref) json_t *ledger = json_load_file(path, JSON_REJECT_DUPLICATES, NULL);
    const char *boot = json_text_at(ledger, "boot"), *id;
    bool same_boot = boot && strcmp(boot, boot_of(agent)) == 0;
    json_t *saved;

    if (json_number_at(ledger, "version") > VERSION)
        return error_set(error, ENOTSUP,
                         "%s has version %lld, and this Tower reads version %d. Upgrade Tower.",
                         path, json_number_at(ledger, "version"), VERSION);
    if (!ledger && access(path, F_OK) == 0) {
        AUTO(free) char *aside = path_of(agent, ".damaged");

        log_warning("%s is damaged, as by a power cut. Rows that waited in it are in %s.", path,
                    aside);
        rename(path, aside);
    }

    outbox_init(&agent->outbox, json_object_get(ledger, "outbox"));
    json_object_foreach(json_object_get(ledger, "pins"), id, saved) {
        json_t *sandbox = json_object_get(saved, "sandbox");
        struct pin *pin = sandbox ? restore(agent, id, sandbox, same_boot) : agent_find(agent, id);

        if (pin)
            pin_restore(pin, saved, same_boot);
    }
    return 0;
}

/* Renaming over a file makes ext4 write the new one out first, which would be a quarter of the time
 * that a sandbox takes to open. That is worth it only for rows, which must survive a power cut. */
static int put_in_place(const char *next, const char *path, bool has_rows)
{
    if (!has_rows && renameat2(AT_FDCWD, next, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        return unlink(next) < 0 ? -errno : 0;
    return rename(next, path) < 0 ? -errno : 0;
}

static int write_file(const struct agent *agent, const json_t *ledger)
{
    AUTO(free) char *path = path_of(agent, "");
    AUTO(free) char *next = path_of(agent, ".next");
    AUTO(close) int fd = open(next, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO(buffer_release) struct buffer text = {0};

    if (fd < 0)
        return -errno;
    json_append(&text, ledger);

    int r = file_write_all(fd, buffer_slice(&text));
    return r < 0 ? r : put_in_place(next, path, outbox_has_rows(&agent->outbox));
}

void ledger_save(struct agent *agent)
{
    static int last_status;
    json_t *pins = json_object();

    for (size_t i = 0; i < agent->pin_count; i++)
        json_object_set_new(pins, agent->pins[i]->id.text, pin_save(agent->pins[i]));

    AUTO(json_decref)
    json_t *ledger = json_pack("{s:i,s:s,s:o,s:o}", "version", VERSION, "boot", boot_of(agent),
                               "pins", pins, "outbox", outbox_to_json(&agent->outbox));
    int r = write_file(agent, ledger);
    if (r < 0 && r != last_status)
        log_error("cannot write the ledger in %s: %s. The walls hold, but a restart of tower-agent "
                  "would end new sandboxes and repeat drops.",
                  agent->layout.state_of[SERVICE_AGENT], strerror(-r));
    last_status = r;
    agent->unsaved = r < 0;
}
