#include "cli/services/apply.h"

#include <fcntl.h>
#include <openssl/sha.h>

#include "cli/admin.h"
#include "cli/command.h"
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

int load_with_warnings(const struct layout *layout, struct config **config, struct error *error)
{
    int r = config_load(layout->config, config, error);

    for (size_t i = 0; r == 0 && i < (*config)->warning_count; i++)
        log_warning("%s", (*config)->warnings[i]);
    return r;
}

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

/* Gives whether the first `reached` services have the old configuration again. */
static bool roll_back(const struct layout *layout, const struct config *old, size_t reached)
{
    struct error error;
    bool whole = true;

    if (!old) {
        unlink(layout->applied);
        return false;
    }
    if (config_apply(old, layout, &error) < 0) {
        log_warning("cannot go back to the old configuration: %s", error.message);
        return false;
    }
    for (size_t i = 0; i < reached; i++)
        whole &= reload_one(layout, reload_order[i], &error) >= 0;
    return whole;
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
static void record(const struct config *config, const struct layout *layout, const char *action)
{
    const struct slice *text = hashmap_get(&config->files, slice_of(config->path));
    AUTO(buffer_release) struct buffer subject = {0};
    uint8_t digest[SHA256_DIGEST_LENGTH];

    SHA256((const uint8_t *)text->ptr, text->len, digest);
    buffer_printf(&subject, "%s, SHA-256 ", layout->config);
    hex_encode(&subject, (struct slice){(const char *)digest, sizeof(digest)});
    admin_record(layout, action, buffer_string(&subject));
}

static int reload_all(const struct layout *layout, const struct config *old, struct error *error)
{
    int took = 0;

    for (size_t i = 0; i < ARRAY_LEN(reload_order); i++) {
        int r = reload_one(layout, reload_order[i], error);

        if (r >= 0) {
            took += r;
            continue;
        }
        error_prefix(error,
                     roll_back(layout, old, i) || took == 0
                         ? "nothing was changed, because %s refused"
                         : "other services keep the new configuration until `tower down` and "
                           "`tower up`, though %s refused",
                     service_program(reload_order[i]));
        return r;
    }
    return took;
}

enum occasion { ALWAYS, IF_CHANGED, IF_FIRST };

static int apply(const struct config *config, const struct layout *layout, enum occasion occasion,
                 struct error *error)
{
    AUTO(config_free) struct config *old = NULL;
    AUTO(close) int lock = folder_make(layout->run, 0755) ?: folder_lock(layout->run);
    int r;

    if (lock < 0)
        return error_set(error, -lock, "cannot use %s: %m", layout->run);
    if (access(layout->applied, F_OK) == 0 && config_load_applied(layout, &old, error) == 0 &&
        (occasion == IF_FIRST || (occasion == IF_CHANGED && same_files(config, old))))
        return 0;

    r = config_apply(config, layout, error);
    if (r == 0)
        r = reload_all(layout, old, error);
    if (r >= 0)
        record(config, layout, r > 0 ? "config.reload" : "config.load");
    return r;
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
