/* `tower store migrate`: stops the governor, copies SQLite into PostgreSQL, points tower.yaml there
 * and starts the governor again. Until tower.yaml is replaced, a failure changes nothing. */

#include <stdio.h>
#include <sys/stat.h>

#include "cli/audit/source.h"
#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/base/process.h"
#include "cli/services/apply.h"
#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/files/file.h"

#define CONFIG_MAX ((size_t)256 << 20)

struct migration {
    struct invocation *call;
    struct buffer old_text; /* Of tower.yaml. */
    struct buffer new_text; /* Empty if it needs no change. */
    struct config *config;  /* As it will be. */
    bool governor_ran;
};

static void auto_migration_release(struct migration *migration)
{
    buffer_release(&migration->old_text);
    buffer_release(&migration->new_text);
    if (migration->config)
        config_free(migration->config);
}

/* A JSON string is also a YAML one. */
static void append_setting(struct buffer *yaml, const char *key, const char *text, const char *eol)
{
    AUTO(json_decref) json_t *string = json_string(text);
    AUTO(free) char *quoted = json_dumps(string, JSON_ENCODE_ANY);

    buffer_printf(yaml, "  %s: %s%s", key, quoted ?: "", eol);
}

static int add_store_section(struct migration *migration, const char *url)
{
    struct invocation *call = migration->call;
    const char *given_file = flag_value(call, "password-file");
    AUTO(free) char *password_file = given_file ? realpath(given_file, NULL) : NULL;
    struct buffer *text = &migration->new_text;
    const char *eol = strstr(buffer_string(&migration->old_text), "\r\n") ? "\r\n" : "\n";

    if (given_file && !password_file)
        return error_set(&call->error, errno, "cannot read %s: %m", given_file);
    buffer_append(text, buffer_slice(&migration->old_text));
    buffer_printf(text, "%sstore:%s", eol, eol);
    append_setting(text, "url", url, eol);
    if (password_file)
        append_setting(text, "password_file", password_file, eol);

    config_free(TAKE_PTR(migration->config));
    if (config_parse(call->layout.config, buffer_slice(text), &migration->config, &call->error) ||
        !migration->config->store.url)
        return error_set(
            &call->error, EINVAL,
            "cannot add a `store` section to %s. Write the URL there yourself, and run "
            "`tower store migrate` with no arguments.",
            call->layout.config);
    return 0;
}

static int plan(struct migration *migration)
{
    struct invocation *call = migration->call;
    const char *path = call->layout.config, *url = call->args[0];
    int status = url ? store_check_url(url, &call->error) : 0;

    if (status == 0)
        status = config_load(path, &migration->config, &call->error);
    if (status != 0)
        return status;

    const char *configured = migration->config->store.url;

    if (configured && ((url && strcmp(url, configured) != 0) || flag_given(call, "password-file")))
        return usage_error(call, "%s names a store already. To move there, give no arguments",
                           path);
    if (configured)
        return 0;
    if (!url)
        return usage_error(call, "give the database's URL, or put it under `store` in %s", path);
    status = file_read(path, CONFIG_MAX, &migration->old_text);
    if (status < 0)
        return error_set(&call->error, -status, "cannot read %s: %m", path);
    return add_store_section(migration, url);
}

static int check_source(struct migration *migration)
{
    struct invocation *call = migration->call;
    AUTO(free) char *database = xasprintf("%s/tower.db", call->layout.state_of[SERVICE_GOVERNOR]);
    AUTO(json_decref) json_t *state = NULL;
    const char *backend = "";

    migration->governor_ran = rpc_call_once(&call->layout, SERVICE_GOVERNOR, "status", NULL, &state,
                                            &call->error) != -ECONNREFUSED;
    json_unpack(state, "{s:{s:s}}", "store", "backend", &backend);
    if (!strcmp(backend, "postgresql"))
        return error_set(&call->error, EALREADY, "this instance uses PostgreSQL already.");
    if (access(database, F_OK) < 0)
        return error_set(&call->error, errno,
                         "there is nothing to move: %s: %m. Put the URL under `store` in %s.",
                         database, call->layout.config);
    return 0;
}

static int control_governor(const struct layout *layout, bool up, struct error *error)
{
    AUTO(free) char *tower = process_sibling("tower");
    AUTO(buffer_release) struct buffer ignored = {0};
    const char *argv[7] = {tower};
    size_t count = 1;

    if (layout->dir) {
        argv[count++] = "--dir";
        argv[count++] = layout->dir;
    }
    argv[count++] = up ? "up" : "down";
    if (up)
        argv[count++] = "--detach";
    argv[count] = "governor";
    if (process_run(argv, &ignored) != 0)
        return error_set(error, ECHILD, "cannot %s the governor.", up ? "start" : "stop");
    return 0;
}

static int copy(struct migration *migration, json_t **result)
{
    AUTO(log_source_close) struct log_source source = LOG_SOURCE_CLOSED;
    struct invocation *call = migration->call;
    const struct store_config *store = &migration->config->store;
    int status = log_source_spawn(&source, &call->layout, &call->error);

    source.client.timeout = UINT64_MAX / 2;
    return status
               ?: rpc_call(&source.client, "offline.transfer",
                           json_pack("{s:s, s:s*, s:s*}", "url", store->url, "password_file",
                                     store->password_file, "node", store->node),
                           result, &call->error);
}

static int save_config(struct migration *migration)
{
    struct invocation *call = migration->call;
    AUTO(free) char *path = realpath(call->layout.config, NULL);
    AUTO(free) char *staged = NULL;
    const char *url = migration->config->store.url;
    struct stat old;

    if (!buffer_len(&migration->new_text))
        return admin_commit(&call->layout, "store.migrate", url, NULL, NULL, &call->error);
    if (!path || stat(path, &old) < 0)
        return error_set(&call->error, errno, "cannot find %s: %m", call->layout.config);

    int status =
        file_stage(path, buffer_slice(&migration->new_text), old.st_mode & ACCESSPERMS, &staged);

    if (status == 0 && chown(staged, old.st_uid, old.st_gid) < 0) {
        status = -errno;
        unlink(staged);
    }
    if (status < 0)
        return error_set(&call->error, -status, "cannot write %s: %m", path);
    return admin_commit(&call->layout, "store.migrate", url, staged, path, &call->error);
}

/* `tower up` applies tower.yaml, so it would put a hand-written URL in force with no data there. */
static int give_up(struct migration *migration, int status)
{
    struct invocation *call = migration->call;
    bool can_go_back = buffer_len(&migration->new_text) > 0;
    struct error ignored;

    if (migration->governor_ran && can_go_back)
        control_governor(&call->layout, true, &ignored);
    error_prefix(&call->error, "nothing was moved%s",
                 migration->governor_ran && !can_go_back ? ", and the governor is stopped" : "");
    return status;
}

static int run(struct invocation *call)
{
    AUTO(migration_release) struct migration migration = {.call = call};
    AUTO(json_decref) json_t *result = NULL;
    int status = plan(&migration) ?: check_source(&migration);

    if (status == 0 && migration.governor_ran)
        status = control_governor(&call->layout, false, &call->error);
    if (status != 0)
        return status;
    status = copy(&migration, &result) ?: save_config(&migration);
    if (status < 0)
        return give_up(&migration, status);

    /* Other services may run on, and the governor must not come back on the old settings. */
    if (migration.governor_ran)
        status = control_governor(&call->layout, true, &call->error);
    else if (access(call->layout.applied, F_OK) == 0)
        status = apply_if_changed(migration.config, &call->layout, &call->error);
    admin_deliver(&call->layout);
    printf("Moved %lld audit rows to PostgreSQL, with the tokens, grants and usage.\n"
           "%s/tower.db is no longer used; keep it as a backup, or delete it.\n",
           json_number_at(result, "rows"), call->layout.state_of[SERVICE_GOVERNOR]);
    return status < 0 ? status : 0;
}

COMMAND(store_migrate) = {
    .name = "store migrate",
    .group = GROUP_SERVICES,
    .args = "[URL]",
    .max_args = 1,
    .summary = "Move this instance from SQLite to PostgreSQL",
    .details = "Copies the tokens, grants, usage and audit log, and adds `store` to tower.yaml. "
               "Without URL it uses the `store` that is there. The governor is stopped meanwhile, "
               "so requests are denied. Other hosts may be using the database already.",
    .example = "sudo tower store migrate postgresql://tower@db.internal/tower "
               "--password-file /etc/tower/db.password",
    .flags = (const struct flag[]){{"password-file", "FILE", "The database's password"}, {0}},
    .run = run,
};
