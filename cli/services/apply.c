#include "cli/services/apply.h"

#include <fcntl.h>

#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/base/output.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/ipc/rpc.h"
#include "common/keys/crypto.h"

#define RELOAD_TIMEOUT (60 * SECOND)

/* The sandbox service reads the configuration for each run. */
static const enum service followers[] = {SERVICE_GATEWAY, SERVICE_VAULTD, SERVICE_AGENT,
                                         SERVICE_GOVERNOR};

int load_with_warnings(const struct layout *layout, struct config **config, struct error *error)
{
    int r = config_load(layout->config, config, error);

    for (size_t i = 0; r == 0 && i < (*config)->warning_count; i++)
        log_warning("%s", (*config)->warnings[i]);
    return r;
}

/* Gives 1 if the service has answered, and 0 if it is not running. */
static int reload_one(const struct layout *layout, enum service service, const char *staged,
                      struct error *error)
{
    AUTO(rpc_close) struct rpc_client client = RPC_CLIENT_CLOSED;
    int r = rpc_connect(&client, layout, service, error);

    if (r < 0)
        return r == -ECONNREFUSED ? 0 : r;
    client.timeout = RELOAD_TIMEOUT;
    progress_show("Waiting for %s to reload", service_program(service));
    r = rpc_call(&client, "reload", json_pack("{s:s*}", "staged", staged ? basename(staged) : NULL),
                 NULL, error);
    progress_clear();
    return r < 0 ? r : 1;
}

/* Gives how many services are running, if all of them can take it. */
static int offer(const struct layout *layout, const char *staged, struct error *error)
{
    int running = 0;

    for (size_t i = 0; i < ARRAY_LEN(followers); i++) {
        int r = reload_one(layout, followers[i], staged, error);

        if (r < 0) {
            error_prefix(error, "nothing was changed, because %s refused",
                         service_program(followers[i]));
            return r;
        }
        running += r;
    }
    return running;
}

/* Each switches by itself. One that has died meanwhile starts on the new file. */
static void await_switch(const struct layout *layout)
{
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(followers); i++)
        if (reload_one(layout, followers[i], NULL, &error) < 0)
            log_warning("%s has not confirmed the change: %s", service_program(followers[i]),
                        error.message);
}

static bool same_files(const struct config *a, const struct config *b)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *file; (file = hashmap_next(&a->files, &walk));) {
        const struct slice *other = hashmap_get(&b->files, slice_of(file->key));

        if (!other || !slice_equal(*other, *(const struct slice *)file->value))
            return false;
    }
    return a->files.count == b->files.count;
}

/* With the file's hash, since the file may have changed again by the time someone asks. */
static int commit(const struct config *config, const struct layout *layout, const char *staged,
                  const char *action, struct error *error)
{
    const struct slice *text = hashmap_get(&config->files, slice_of(config->path));
    AUTO(free)
    char *subject = xasprintf("%s, SHA-256 %s", layout->config, digest_format(sha256(*text)).text);

    return admin_commit(layout, action, subject, staged, layout->applied, error);
}

enum occasion { ALWAYS, IF_CHANGED, IF_FIRST };

static int apply(const struct config *config, const struct layout *layout, enum occasion occasion,
                 struct error *error)
{
    AUTO(config_free) struct config *old = NULL;
    AUTO(close) int lock = folder_make(layout->run, 0755) ?: folder_lock(layout->run);
    AUTO(free) char *staged = NULL;

    if (lock < 0)
        return error_set(error, -lock, "cannot use %s: %m", layout->run);
    if (occasion != ALWAYS && access(layout->applied, F_OK) == 0 &&
        config_load_applied(layout, &old, error) == 0 &&
        (occasion == IF_FIRST || same_files(config, old)))
        return 0;

    int r = config_stage(config, layout, &staged, error);
    if (!staged)
        return r;

    int running = offer(layout, staged, error);
    if (running < 0) {
        unlink(staged);
        return running;
    }
    r = commit(config, layout, staged, running ? "config.reload" : "config.load", error);
    if (r < 0)
        return r;
    await_switch(layout);
    admin_deliver(layout);
    return running;
}

int apply_to_services(const struct config *config, const struct layout *layout, struct error *error)
{
    return apply(config, layout, ALWAYS, error);
}

int apply_if_changed(const struct config *config, const struct layout *layout, struct error *error)
{
    return apply(config, layout, IF_CHANGED, error);
}

/* A boot clears the copy in force, and systemd starts the services without `tower up`. */
static int run_first_load(struct invocation *call)
{
    AUTO(config_free) struct config *config = NULL;
    int r = 0;

    if (access(call->layout.applied, F_OK) < 0)
        r = config_load(call->layout.config, &config, &call->error);
    if (config)
        r = apply(config, &call->layout, IF_FIRST, &call->error);
    admin_deliver(&call->layout);
    return r < 0 ? r : 0;
}

COMMAND(first_load) = {
    .name = "first-load",
    .group = GROUP_HIDDEN,
    .summary = "Apply the configuration if none is in force, for the systemd units",
    .example = "sudo tower first-load",
    .run = run_first_load,
};
