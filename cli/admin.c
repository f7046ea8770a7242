/* Each row is first a file, STATE/admin/TIME-PID.json, holding {"version": 1, "event": {...}}. */
#include "cli/admin.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/rpc.h"

#define WAITING_VERSION 1

const char *admin_actor(void)
{
    static char *actor;

    if (!actor) {
        const char *caller = getuid() == 0 ? getenv("SUDO_USER") : NULL;
        const struct passwd *self = getpwuid(getuid());
        AUTO(buffer_release) struct buffer name = {0};

        if (caller || self)
            text_escape(&name, slice_of(caller ? caller : self->pw_name));
        else
            buffer_printf(&name, "uid %u", getuid());
        actor = xstrdup(buffer_string(&name));
    }
    return actor;
}

static char *waiting_folder(const struct layout *layout)
{
    return xasprintf("%s/admin", layout->state);
}

void admin_record(const struct layout *layout, const char *action, const char *subject)
{
    json_int_t now = (json_int_t)clock_realtime();
    AUTO(free) char *folder = waiting_folder(layout);
    AUTO(free) char *path = xasprintf("%s/%020lld-%d.json", folder, now, getpid());
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(json_decref)
    json_t *waiting =
        json_pack("{s:i,s:{s:s,s:I,s:s,s:s,s:o}}", "version", WAITING_VERSION, "event", "event",
                  "admin.action", "time", now, "actor", admin_actor(), "action", action, "subject",
                  text_to_json(slice_of(subject)));

    json_append(&text, waiting);

    int r = folder_make(folder, 0700);
    if (r == 0)
        r = file_create(path, buffer_slice(&text), 0600);
    if (r < 0)
        log_warning("%s was done but is not in the audit log: cannot write %s: %s", action, path,
                    strerror(-r));
    admin_deliver(layout);
}

static int deliver_one(struct rpc_client *governor, const char *folder, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);
    AUTO(json_decref) json_t *waiting = json_load_file(path, 0, NULL);
    struct error error;
    json_t *event;
    int version;

    if (json_unpack(waiting, "{s:i,s:o}", "version", &version, "event", &event) < 0 ||
        version != WAITING_VERSION) {
        log_warning("%s is not a version %d audit row, and stays where it is", path,
                    WAITING_VERSION);
        return 0;
    }

    int r = rpc_call(governor, "audit.append", json_pack("{s:[O]}", "events", event), NULL, &error);
    if (r < 0)
        log_warning("an audit row waits in %s: %s", folder, error.message);
    else
        unlink(path);
    return r;
}

static int is_row(const struct dirent *entry)
{
    return slice_ends_with(slice_of(entry->d_name), SLICE(".json"));
}

void admin_deliver(const struct layout *layout)
{
    AUTO(rpc_close) struct rpc_client governor = RPC_CLIENT_CLOSED;
    AUTO(free) char *folder = waiting_folder(layout);
    AUTO(close) int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(free) struct dirent **entries = NULL;
    struct error ignored;

    /* The lock keeps two commands from delivering one row. */
    if (lock < 0 || rpc_connect(&governor, layout, SERVICE_GOVERNOR, &ignored) < 0 ||
        flock(lock, LOCK_EX) < 0)
        return;

    int count = scandir(folder, &entries, is_row, alphasort);
    for (int i = 0, r = 0; i < count; i++) {
        if (r == 0)
            r = deliver_one(&governor, folder, entries[i]->d_name);
        free(entries[i]);
    }
}
