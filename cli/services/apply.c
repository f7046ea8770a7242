#include "cli/services/apply.h"

#include <fcntl.h>
#include <sys/file.h>

#include "cli/admin.h"
#include "cli/output.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/rpc.h"

#define RELOAD_TIMEOUT (60 * SECOND)

/* The gateway is the likeliest to refuse, so it goes first. The governor goes last, because what
 * it withdraws is closed at once and cannot be given back. */
static const enum service reload_order[] = {SERVICE_GATEWAY, SERVICE_VAULTD, SERVICE_AGENT,
                                            SERVICE_GOVERNOR};

/* Gives 1 if the service took the applied configuration, and 0 if it is not running. */
static int reload_one(const struct layout *layout, enum service service, struct error *error)
{
    AUTO(rpc_close) struct rpc_client client = RPC_CLIENT_CLOSED;
    int r = rpc_connect(&client, layout, service, error);

    if (r < 0)
        return r == -ECONNREFUSED ? 0 : r;
    client.timeout = RELOAD_TIMEOUT;
    progress_show("Waiting for %s to reload", service_program(service));
    r = rpc_call(&client, "reload", NULL, NULL, error);
    progress_clear();
    return r < 0 ? r : 1;
}

static void roll_back(const struct layout *layout, const struct config *old, size_t reached)
{
    struct error error;

    if (!old) {
        unlink(layout->applied);
        return;
    }
    if (config_apply(old, layout, &error) < 0) {
        log_warning("cannot go back to the old configuration: %s", error.message);
        return;
    }
    for (size_t i = 0; i < reached; i++)
        if (reload_one(layout, reload_order[i], &error) < 0)
            log_warning("%s keeps the new configuration: %s", service_name(reload_order[i]),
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

static int apply(const struct config *config, const struct layout *layout, bool only_if_changed,
                 struct error *error)
{
    AUTO(config_free) struct config *old = NULL;
    int r = folder_make(layout->run, 0755);
    AUTO(close) int lock = open(layout->run, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int took = 0;

    if (r < 0 || lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_set(error, r < 0 ? -r : errno, "cannot use %s: %m", layout->run);
    if (access(layout->applied, F_OK) == 0 && config_load_applied(layout, &old, error) == 0 &&
        only_if_changed && same_files(config, old))
        return 0;

    r = config_apply(config, layout, error);
    for (size_t i = 0; r >= 0 && i < ARRAY_LEN(reload_order); i++) {
        r = reload_one(layout, reload_order[i], error);
        if (r < 0) {
            error_prefix(error, "nothing was changed, because %s refused",
                         service_program(reload_order[i]));
            roll_back(layout, old, i);
        }
        took += r;
    }
    if (r < 0)
        return r;
    if (took > 0)
        admin_record(layout, "config.reload", layout->config);
    return took;
}

int apply_to_services(const struct config *config, const struct layout *layout, struct error *error)
{
    return apply(config, layout, false, error);
}

int apply_if_changed(const struct config *config, const struct layout *layout, struct error *error)
{
    return apply(config, layout, true, error);
}
