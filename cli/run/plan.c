#include "cli/run/plan.h"

#include <libgen.h>
#include <time.h>

#include "cli/home/copies.h"
#include "cli/home/gitconfig.h"
#include "cli/home/programs.h"
#include "cli/home/project.h"
#include "cli/recipe/apply.h"
#include "cli/run/devices.h"
#include "cli/run/loosen.h"
#include "cli/run/passage.h"
#include "cli/run/repository.h"
#include "common/base/memory.h"

static int blame_saved(const struct plan *plan, struct invocation *call, const char *flag,
                       size_t index, int status)
{
    if (status < 0 && flag_is_saved(call, flag, index))
        error_prefix(&call->error, "%s, saved in %s", flag, plan->saved.path);
    return status;
}

static bool is_typed(const struct invocation *call, const char *flag, const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);
    const char *other;

    for (size_t i = 0; real && (other = flag_value_at(call, flag, i)); i++) {
        AUTO(free) char *other_real = flag_is_saved(call, flag, i) ? NULL : realpath(other, NULL);

        if (other_real && strcmp(real, other_real) == 0)
            return true;
    }
    return false;
}

static int share_each(struct plan *plan, struct invocation *call, const char *flag,
                      enum share_mode mode, bool saved)
{
    const char *path;
    int status = 0;

    for (size_t i = 0; status == 0 && (path = flag_value_at(call, flag, i)); i++)
        if (flag_is_saved(call, flag, i) == saved &&
            !(mode == SHARE_WRITE && path_is_device(path)) &&
            !(saved && (is_typed(call, "rw", path) || is_typed(call, "ro", path))))
            status =
                blame_saved(plan, call, flag, i, view_share(&plan->view, path, mode, &call->error));
    return status;
}

/* What was typed is opened with the caller's rights, and what was saved with the user's. */
static int plan_shares(struct plan *plan, struct invocation *call, bool saved)
{
    return share_each(plan, call, "rw", SHARE_WRITE, saved)
               ?: share_each(plan, call, "ro", SHARE_READ, saved);
}

static int plan_devices(struct plan *plan, struct invocation *call, const char *flag)
{
    const json_t *groups = json_object_get(plan->lease.opened, "groups");
    const char *path;
    int status = 0;

    for (size_t i = 0; status == 0 && (path = flag_value_at(call, flag, i)); i++)
        if (strcmp(flag, "device") == 0 || path_is_device(path))
            status = blame_saved(plan, call, flag, i,
                                 devices_share(&plan->view, path, groups, &call->error));
    return status;
}

static int plan_relay(struct plan *plan, struct invocation *call)
{
    const char *ports;
    int status = 0;

    for (size_t i = 0; i < plan->config->provider_count; i++)
        plan->relay.serves_socket |= provider_wants_socket(&plan->config->providers[i], plan->who);
    for (size_t i = 0; status == 0 && (ports = flag_value_at(call, "publish", i)); i++)
        status =
            blame_saved(plan, call, "publish", i,
                        relay_publish(&plan->relay, ports, &plan->config->gateway, &call->error));
    return status;
}

static bool is_shared_by_name(const struct view *view, const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);
    const struct share *share = real ? view_find(view, real) : NULL;

    return share && share->reason == SHARE_BY_NAME && strcmp(share->path, real) == 0;
}

/* --ro or --rw shares a path again, unless it was only saved and --hide was typed. A saved path
 * need not exist in every project. */
static int plan_hidden(struct plan *plan, struct invocation *call)
{
    const char *path;
    int status = 0;

    for (size_t i = 0; status == 0 && (path = flag_value_at(call, "hide", i)); i++) {
        bool lapses = flag_is_saved(call, "hide", i)
                          ? access(path, F_OK) < 0 || is_shared_by_name(&plan->view, path)
                          : is_typed(call, "ro", path) || is_typed(call, "rw", path);

        if (!lapses)
            status = blame_saved(plan, call, "hide", i, view_hide(&plan->view, path, &call->error));
    }
    return status;
}

/* The user chose a saved one, and so must be listed for it, even if root starts the run. */
static int plan_operator(struct plan *plan, struct invocation *call)
{
    AUTO(caller_release) struct caller user;

    caller_self(&user);
    if (flag_is_saved(call, "operator", 0)) {
        user.uid = plan->account.uid;
        user.gid = plan->account.gid;
    }
    return blame_saved(plan, call, "operator", 0,
                       config_choose_operator(plan->config, &user, flag_value(call, "operator"),
                                              &plan->who, &call->error));
}

static int plan_recipe(struct plan *plan, struct invocation *call)
{
    const struct recipe_context context = {
        &call->layout, plan->config, plan->who, json_object_get(plan->lease.opened, "missing_keys"),
        &plan->asked,  call->args,
    };
    int status = recipe_load(&plan->recipe, &plan->shell, flag_value(call, "recipe"), call->args[0],
                             &call->error);

    return blame_saved(plan, call, "recipe", 0, status)
               ?: recipe_choose_providers(&plan->recipe, &context, &call->error);
}

static int plan_home(struct plan *plan, struct invocation *call)
{
    struct view *view = &plan->view;
    struct error *error = &call->error;

    plan->state_lock = project_open_state(&plan->shell, &call->layout, plan->who->name,
                                          plan->project, &plan->state, error);
    if (plan->state_lock < 0)
        return plan->state_lock;

    int status =
        home_open(&plan->home, view, &plan->account, flag_value(call, "home"), plan->state, error);
    status = blame_saved(plan, call, "home", 0, status) ?: home_rules_load(&plan->rules, error);
    if (status < 0)
        return status;
    plan->git_folder = repository_share(view, plan->project);
    programs_share(
        &(struct home_programs){view, &plan->shell, &plan->rules, plan->project, &plan->found},
        call->args[0]);
    view_close_parent(view, plan->project);
    return 0;
}

static void fill_home(struct plan *plan)
{
    home_copy_settings(&plan->home, &plan->shell, &plan->rules, plan->project);
    plan->git_shorthands = gitconfig_carry(&plan->home, &plan->shell, &plan->rules, plan->project);
    recipe_seed(&plan->recipe, &plan->home);
    clock_gettime(CLOCK_REALTIME_COARSE, &plan->home_filled);
}

static int plan_guards(struct plan *plan, struct invocation *call)
{
    const json_t *opened = plan->lease.opened;
    struct view *view = &plan->view;
    int status = guard_tower(view, &call->layout, plan->config,
                             json_object_get(opened, "root_key_files"), &call->error);

    if (status == 0)
        status = guard_user_files(view, &plan->shell, &call->error)
                     ?: home_check_guards(&plan->home, &call->error);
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
    for (size_t i = 0; status == 0 && (asked = flag_value_at(call, "env", i)); i++) {
        /* A saved name passes on the user's variable where there is one, and never root's. */
        if (!flag_is_saved(call, "env", i) || strchr(asked, '=') ||
            environment_get(&reserved, asked))
            status = blame_saved(plan, call, "env", i,
                                 variables_add_asked(&plan->asked, asked, &reserved, &call->error));
        else if (shell_variable(&plan->shell, asked))
            environment_set(&plan->asked, asked, shell_variable(&plan->shell, asked));
    }
    return status;
}

static char *find_on_host(const struct plan *plan, const char *command)
{
    AUTO(free) char *found = program_find(shell_variable(&plan->shell, "PATH") ?: "", command);

    return found ? realpath(found, NULL) : NULL;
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

/* With the caller's rights, which may be root's. */
static int plan_as_caller(struct plan *plan, struct invocation *call)
{
    struct user_account *account = &plan->account;
    struct error *error = &call->error;
    int status = config_load_applied(&call->layout, &plan->config, error)
                     ?: account_choose(flag_value(call, "user"), account, error)
                     ?: account_join_groups(account, error);

    if (status < 0)
        return status;
    shell_open(&plan->shell, account);
    status = saved_flags_add(&plan->saved, &plan->shell, call)
                 ?: plan_operator(plan, call)
                 ?: plan_variables(plan, call)
                 ?: open_lease(plan, call)
                 ?: view_start(&plan->view, flag_value(call, "workdir"), account, error)
                 ?: plan_shares(plan, call, false);
    if (status == 0)
        plan->project = project_find(plan->view.workdir, account);
    return status;
}

int plan_make(struct plan *plan, struct invocation *call)
{
    struct error *error = &call->error;

    plan->lease = LEASE_CLOSED;
    plan->home = HOME_CLOSED;
    plan->state_lock = -1;

    int status = plan_as_caller(plan, call);
    if (status < 0)
        return status;

    AUTO(free) char *on_host = find_on_host(plan, call->args[0]);
    status = passages_open(&plan->view, &plan->account, call)
                 ?: account_become(&plan->account, error)
                 ?: plan_shares(plan, call, true)
                 ?: plan_devices(plan, call, "device")
                 ?: plan_devices(plan, call, "rw")
                 ?: plan_relay(plan, call)
                 ?: plan_recipe(plan, call)
                 ?: plan_home(plan, call)
                 ?: plan_hidden(plan, call)
                 ?: plan_guards(plan, call);
    if (status < 0)
        return status;
    fill_home(plan);
    if (on_host && !view_find(&plan->view, on_host))
        plan->not_found_hint =
            xasprintf(". It lies outside what is shared: add --ro %s", dirname(on_host));
    return 0;
}

void plan_environment(const struct plan *plan, const struct runtime_access *access,
                      struct environment *environment)
{
    variables_add_basics(environment, &plan->view, &plan->account);
    environment_add_all(environment, &plan->found);
    environment_add_access(environment, plan->config, plan->who, access);
    environment_add_git_shorthands(environment, plan->git_shorthands);
    recipe_change_variables(&plan->recipe, access, environment);
    environment_add_all(environment, &plan->asked);
}

void plan_release(struct plan *plan)
{
    free(plan->not_found_hint);
    lease_close(&plan->lease);
    relay_release(&plan->relay);
    environment_release(&plan->asked);
    environment_release(&plan->found);
    json_decref(plan->git_shorthands);
    recipe_release(&plan->recipe);
    home_rules_release(&plan->rules);
    home_release(&plan->home);
    auto_close(&plan->state_lock);
    free(plan->state);
    free(plan->git_folder);
    free(plan->project);
    saved_flags_release(&plan->saved);
    shell_release(&plan->shell);
    view_release(&plan->view);
    account_release(&plan->account);
    if (plan->config)
        config_free(plan->config);
}
