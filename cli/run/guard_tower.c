#include <libgen.h>

#include "cli/base/process.h"
#include "cli/run/guards.h"
#include "common/base/memory.h"

static const struct share *share_within(const struct view *view, const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);

    for (size_t i = 0; real && i < view->share_count; i++)
        if (view->shares[i].source && path_within(view->shares[i].source, real))
            return &view->shares[i];
    return NULL;
}

static int hide(struct view *view, const char *path, struct error *error)
{
    const struct share *share = share_within(view, path);

    if (share)
        return error_set(error, EPERM, "%s is Tower's own and cannot be shared with a sandbox",
                         share->path);
    view_guard(view, path, GUARD_HIDDEN);
    return 0;
}

/* A path may be NULL. */
static int hide_each(struct view *view, const char *const *paths, size_t count, struct error *error)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < count; i++)
        status = paths[i] ? hide(view, paths[i], error) : 0;
    return status;
}

static int hide_keys(struct view *view, const struct config *config, struct error *error)
{
    const struct role_key_files *roles = &config->governor.key_files;
    const struct upstream_proxy *proxy = config->gateway.upstream_proxy;
    const char *keys[] = {
        roles->gateway,
        roles->agent,
        roles->panel,
        roles->admin,
        config->store.password_file,
        config->audit.key_file,
        proxy ? proxy->credentials_file : NULL,
    };

    return hide_each(view, keys, ARRAY_LEN(keys), error);
}

static int hide_instance(struct view *view, const struct layout *layout, struct error *error)
{
    AUTO(free) char *config = xstrdup(layout->config);
    const char *parts[] = {
        layout->config, layout->run, layout->run_of[SERVICE_VAULTD], layout->state, layout->logs,
    };

    int status = hide_each(view, parts, ARRAY_LEN(parts), error);
    if (status < 0)
        return status;

    /* The whole folder too, with any keys that were left in it, unless the work is there. */
    const char *folder = dirname(config);
    if (!share_within(view, folder))
        view_guard(view, folder, GUARD_HIDDEN);
    return 0;
}

/* Root starts these again when a service crashes. */
static void guard_programs(struct view *view)
{
    AUTO(free) char *self = process_sibling("tower");
    AUTO(free) char *guard = process_sibling("tower-guard");

    view_guard(view, self, GUARD_READ_ONLY);
    view_guard(view, guard, GUARD_READ_ONLY);
    for (enum service service = 0; service < SERVICE_COUNT; service++) {
        AUTO(free) char *program = process_sibling(service_program(service));

        view_guard(view, program, GUARD_READ_ONLY);
    }
}

static int hide_system_instance(struct view *view, struct error *error)
{
    struct layout system;

    layout_init(&system, "");
    int status = hide_instance(view, &system, error);
    layout_release(&system);
    return status;
}

int guard_tower(struct view *view, const struct layout *layout, const struct config *config,
                const json_t *root_key_files, struct error *error)
{
    struct hashmap_walk walk = {0};

    guard_programs(view);
    for (const struct hashmap_entry *file; (file = hashmap_next(&config->files, &walk));)
        if (*(const char *)file->key == '/') /* The others hold the ids of `users`. */
            view_guard(view, file->key, GUARD_READ_ONLY);
    if (config->stack.override)
        view_guard(view, config->stack.override, GUARD_READ_ONLY);

    int status = hide_keys(view, config, error) ?: hide_instance(view, layout, error);
    for (size_t i = 0; status == 0 && i < json_array_size(root_key_files); i++)
        status = hide(view, json_string_value(json_array_get(root_key_files, i)), error);
    return status == 0 && layout->dir ? hide_system_instance(view, error) : status;
}
