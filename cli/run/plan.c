#include "cli/run/plan.h"

#include <libgen.h>

#include "cli/run/passage.h"
#include "common/memory.h"

static int share_each(struct plan *plan, struct invocation *call, const char *flag,
                      enum share_mode mode)
{
    const char *path;
    int status = 0;

    for (size_t i = 0; status == 0 && (path = flag_value_at(call, flag, i)); i++)
        status = view_share(&plan->view, path, mode, &call->error);
    return status;
}

/* What the caller typed, with the caller's rights. */
static int plan_shares(struct plan *plan, struct invocation *call)
{
    struct view *view = &plan->view;
    int status = view_start(view, flag_value(call, "workdir"), &plan->account, &call->error);

    if (status == 0)
        status = share_each(plan, call, "rw", SHARE_WRITE);
    if (status == 0)
        status = share_each(plan, call, "ro", SHARE_READ);
    return status;
}

static int plan_guards(struct plan *plan, struct invocation *call)
{
    const json_t *opened = plan->lease.opened;
    struct view *view = &plan->view;
    int status = guard_tower(view, &call->layout, plan->config,
                             json_object_get(opened, "root_key_files"), &call->error);

    if (status == 0)
        status = guard_git(view, &plan->git, &call->error);
    if (status == 0 && !json_is_true(json_object_get(opened, "closes_sockets")))
        guard_sockets(view);
    if (status == 0)
        view_loosen_files(view);
    return status;
}

static int plan_variables(struct plan *plan, struct invocation *call)
{
    AUTO(environment_release) struct environment reserved = {0};
    const char *asked;
    int status = 0;

    environment_add_access(&reserved, plan->config, plan->who,
                           &(struct runtime_access){"127.0.0.1:1", "placeholder"});
    for (size_t i = 0; status == 0 && (asked = flag_value_at(call, "env", i)); i++)
        status = variables_add_asked(&plan->asked, asked, &reserved, &call->error);
    return status;
}

static char *find_on_host(const char *command)
{
    const char *path = getenv("PATH");
    AUTO(free) char *folders = xstrdup(path ? path : "");
    char *rest = folders;

    if (strchr(command, '/'))
        return realpath(command, NULL);
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO(free) char *candidate = xasprintf("%s/%s", folder, command);

        if (access(candidate, X_OK) == 0)
            return realpath(candidate, NULL);
    }
    return NULL;
}

static void plan_hint(struct plan *plan, const char *command)
{
    AUTO(free) char *found = find_on_host(command);

    if (found && !view_find(&plan->view, found))
        plan->not_found_hint =
            xasprintf(". It lies outside what is shared: add --ro %s", dirname(found));
}

/* From here on the service raises the walls, while the rest is planned. */
static int open_lease(struct plan *plan, struct invocation *call)
{
    int status =
        lease_open(&plan->lease, &call->layout, plan->who->name, plan->account.uid, &call->error);

    if (status < 0)
        error_prefix(&call->error, "%s was not started", call->args[0]);
    return status;
}

int plan_make(struct plan *plan, struct invocation *call)
{
    struct error *error = &call->error;

    plan->lease = LEASE_CLOSED;

    int status = config_load_applied(&call->layout, &plan->config, error);
    if (status == 0)
        status = flag_operator(call, plan->config, &plan->who);
    if (status == 0)
        status = account_choose(flag_value(call, "user"), &plan->account, error);
    if (status == 0)
        status = plan_variables(plan, call);
    if (status == 0)
        status = open_lease(plan, call);
    if (status == 0)
        status = account_join_groups(&plan->account, error);
    if (status == 0)
        status = plan_shares(plan, call);
    if (status < 0)
        return status;
    plan_hint(plan, call->args[0]);

    status = passages_open(&plan->view, &plan->account, call);
    if (status == 0)
        status = account_become(&plan->account, error);
    return status < 0 ? status : plan_guards(plan, call);
}

void plan_environment(const struct plan *plan, const struct runtime_access *access,
                      struct environment *environment)
{
    variables_add_basics(environment, &plan->view, &plan->account);
    environment_add_access(environment, plan->config, plan->who, access);
    for (size_t i = 0; i < plan->asked.count; i++) {
        const char *entry = plan->asked.entries[i];
        AUTO(free) char *name = xstrndup(entry, strcspn(entry, "="));

        environment_set(environment, name, entry + strlen(name) + 1);
    }
}

void plan_release(struct plan *plan)
{
    git_watch_finish(&plan->git);
    free(plan->not_found_hint);
    lease_close(&plan->lease);
    environment_release(&plan->asked);
    view_release(&plan->view);
    account_release(&plan->account);
    if (plan->config)
        config_free(plan->config);
}
