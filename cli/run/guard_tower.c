#include <libgen.h>

#include "cli/process.h"
#include "cli/run/guards.h"
#include "cli/vault/enrol.h"
#include "common/memory.h"

static const struct share *share_within(const struct view *view, const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);

    for (size_t i = 0; real && i < view->share_count; i++)
        if (path_within(view->shares[i].path, real))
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

static int hide_instance(struct view *view, const struct layout *layout, struct error *error)
{
    AUTO(free) char *root_file = vault_dev_root_file(layout);
    AUTO(free) char *config = xstrdup(layout->config);
    const char *parts[] = {
        layout->config, layout->run,  layout->run_of[SERVICE_VAULTD],
        layout->state,  layout->logs, root_file,
    };

    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        int status = parts[i] ? hide(view, parts[i], error) : 0;

        if (status < 0)
            return status;
    }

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

    view_guard(view, self, GUARD_READ_ONLY);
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
                struct error *error)
{
    struct hashmap_walk walk = {0};

    guard_programs(view);
    for (const struct hashmap_entry *file; (file = hashmap_next(&config->files, &walk));)
        view_guard(view, file->key, GUARD_READ_ONLY);

    int status = hide_instance(view, layout, error);
    return status == 0 && layout->dir ? hide_system_instance(view, error) : status;
}
