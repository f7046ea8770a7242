/* Making and unmaking a store. replicate.c keeps it running. */

#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/keys/keyfile.h"
#include "governor/store/libpq.h"
#include "governor/store/state.h"

#define WRITER_PATIENCE (5 * SECOND)
#define READER_PATIENCE (8 * SECOND) /* Less than that of a caller, who then learns the cause. */

static char *copy_if_set(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static void name_node(struct node *node, const char *configured, const struct layout *layout)
{
    struct utsname machine = {0};

    uname(&machine);
    if (configured)
        snprintf(node->name, sizeof(node->name), "%s", configured);
    else if (layout->dir)
        snprintf(node->name, sizeof(node->name), "%s/%s", machine.nodename, layout->instance);
    else
        snprintf(node->name, sizeof(node->name), "%s", machine.nodename);
}

static int aim_at_postgres(struct store *store, const struct store_config *config,
                           struct error *error)
{
    struct db_target *target = &store->target;
    AUTO(free) char *password_file = keyfile_locate(config->password_file, "store-password");

    target->driver = &postgres_driver;
    target->location = xstrdup(config->url);

    /* libpq looks for certificates there, and gives up if it may not, as in root's home. */
    setenv("HOME", store->folder, true);

    int status = password_file ? keyfile_read(password_file, &target->password, error) : 0;

    return status < 0 ? status : libpq_load(error);
}

int store_new(const struct store_config *config, const struct layout *layout, struct store **out,
              struct error *error)
{
    AUTO(store_free) struct store *store = NEW(struct store);

    store->folder = xstrdup(layout->state_of[SERVICE_GOVERNOR]);
    store->url = copy_if_set(config->url);
    store->password_file = copy_if_set(config->password_file);
    store->configured_name = copy_if_set(config->node);
    name_node(&store->self, config->node, layout);
    if (config->url) {
        int status = aim_at_postgres(store, config, error);

        if (status < 0)
            return status;
    } else {
        store->target.driver = &sqlite_driver;
        store->target.location = xasprintf("%s/tower.db", store->folder);
    }
    *out = TAKE_PTR(store);
    return 0;
}

/* Only at the start: a connection that made an empty file later would discard the write-ahead log
 * of the real one. */
static int create_file_if_absent(const struct store *store, struct error *error)
{
    const char *path = store->target.location;

    if (store_is_shared(store) || access(path, F_OK) == 0)
        return 0;

    int status = file_create(path, SLICE(""), 0600);

    return status < 0 && status != -EEXIST ? error_set(error, -status, "Cannot make %s: %m", path)
                                           : 0;
}

int store_open_lanes(struct store *store, sd_event *loop, struct error *error)
{
    int status = node_identify(&store->self, store->folder, error);

    store->replica.self = store->self;
    if (status == 0)
        status = create_file_if_absent(store, error);
    if (status == 0)
        status = lane_new(loop, &store->target, WRITER_PATIENCE, &store->writer, error);
    if (status == 0)
        status = lane_new(loop, &store->target, WRITER_PATIENCE, &store->keeper, error);
    if (status == 0)
        status = lane_new(loop, &store->target, READER_PATIENCE, &store->reader, error);
    if (status == 0)
        status = lane_new(loop, &store->target, READER_PATIENCE, &store->users_reader, error);
    if (status == 0)
        status = lane_new(loop, &store->target, READER_PATIENCE, &store->reporter, error);
    return status;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_stop(store);
    lane_free(store->reporter);
    lane_free(store->users_reader);
    lane_free(store->reader);
    lane_free(store->keeper);
    lane_free(store->writer);
    tally_release(&store->tally);
    secret_free(store->target.password);
    free(store->target.location);
    free(store->replica.peers.nodes);
    json_decref(store->report);
    free(store->configured_name);
    free(store->password_file);
    free(store->url);
    free(store->folder);
    free(store);
}

const char *const *store_syscalls(const struct store *store)
{
    return store->target.driver->syscalls;
}

static bool same(const char *a, const char *b)
{
    return slice_equal(slice_of(a), slice_of(b));
}

int store_check_config(const struct store *store, const struct store_config *config,
                       struct error *error)
{
    if (same(store->url, config->url) && same(store->password_file, config->password_file) &&
        same(store->configured_name, config->node))
        return 0;
    return error_set_code(error, EINVAL, "restart_needed",
                          "`store` cannot change while the governor runs. Run `tower down`, then "
                          "`tower up`; or `tower store migrate`, to take the data along.");
}

bool store_available(const struct store *store)
{
    return store->available;
}

bool store_is_shared(const struct store *store)
{
    return store->target.driver->shared;
}

const char *store_node_name(const struct store *store)
{
    return store->self.name;
}

const char *store_node_id(const struct store *store)
{
    return store->self.uid;
}

bool store_is_loaded(const struct store *store)
{
    return store->loaded;
}

json_t *store_status(const struct store *store)
{
    struct slice problem = slice_of(store->problem.message);
    struct slice damage = slice_of(store->damage.message);

    return json_pack("{s:s, s:o, s:b, s:o*, s:o*}", "backend", store->target.driver->name, "node",
                     text_to_json(slice_of(store->self.name)), "available", store->available,
                     "error", problem.len ? text_to_json(problem) : NULL, "damage",
                     damage.len ? text_to_json(damage) : NULL);
}
