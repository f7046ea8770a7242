#include "guard/base/plan.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/beneath.h"
#include "common/files/path.h"

struct guard_plan plan;

static char *path_at(const json_t *object, const char *key)
{
    return path_from_json(json_object_get(object, key));
}

static bool says(const json_t *object, const char *key, const char *word)
{
    return slice_equal(slice_of(json_text_at(object, key)), slice_of(word));
}

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void add_exception(char *path, enum reach reach)
{
    *ARRAY_PUSH(plan.shares, plan.share_count) = (struct guarded_share){path, path, reach};
}

static void add_share(const json_t *share)
{
    char *source = path_at(share, "source");
    AUTO(free) char *inside = path_at(share, "path");

    /* What the host has at that place is out of sight. */
    if (plan_share(inside) && (!source || strcmp(source, inside) != 0))
        add_exception(xstrdup(inside), REACH_NONE);
    if (source)
        *ARRAY_PUSH(plan.shares, plan.share_count) = (struct guarded_share){
            .path = source,
            .inside = TAKE_PTR(inside),
            .reach = says(share, "mode", "write") ? REACH_WRITE : REACH_READ,
            .named = is_set(share, "named"),
            .is_lone = is_set(share, "lone"),
            .has_own_folder = is_set(share, "has_own_folder"),
            .project = is_set(share, "project") || path_within(source, plan.top),
        };
}

static void add_guard(const json_t *guard)
{
    AUTO(free) char *path = path_at(guard, "path");

    if (says(guard, "kind", "hidden"))
        add_exception(TAKE_PTR(path), REACH_NONE);
    else if (says(guard, "kind", "read_only") && plan_reach(path) == REACH_WRITE)
        add_exception(TAKE_PTR(path), REACH_READ);
}

/* In a kept home, other shares leave empty folders and files to be mounted on. */
static void hide_mount_points(struct guarded_share home)
{
    for (size_t i = 0, count = plan.share_count; i < count; i++) {
        const char *inside = plan.shares[i].inside;

        if (path_within(inside, home.inside) && strcmp(inside, home.inside) != 0)
            add_exception(xasprintf("%s%s", home.path, inside + strlen(home.inside)), REACH_NONE);
    }
}

int plan_read(int fd, struct error *error)
{
    AUTO(json_decref) json_t *json = json_load_file(fd_path(fd).text, 0, NULL);
    json_t *each;
    size_t i;

    clock_gettime(CLOCK_REALTIME_COARSE, &plan.started);
    plan.workdir = path_at(json, "workdir");
    plan.top = path_at(json, "top");
    plan.git_folder = path_at(json, "git_folder");
    plan.state = path_at(json, "state");
    plan.user_home = path_at(json, "home");
    if (!plan.workdir || !plan.top || !plan.state)
        return error_set(error, EPROTO,
                         "the run's plan is incomplete. If Tower was upgraded, restart it");

    json_array_foreach(json_object_get(json, "git_configs"), i, each)
        *ARRAY_PUSH(plan.git_configs, plan.git_config_count) = path_from_json(each);
    json_array_foreach(json_object_get(json, "shares"), i, each)
        add_share(each);
    for (i = 0; i < plan.share_count; i++)
        if (strcmp(plan.shares[i].path, plan.shares[i].inside) != 0)
            hide_mount_points(plan.shares[i]);
    json_array_foreach(json_object_get(json, "unmounted"), i, each)
        add_share(each);
    json_array_foreach(json_object_get(json, "guards"), i, each)
        add_guard(each);
    return 0;
}

/* Of two with one path, the later lies on top. */
const struct guarded_share *plan_share(const char *path)
{
    const struct guarded_share *found = NULL;

    for (const struct guarded_share *share = plan.shares; share < plan.shares + plan.share_count;
         share++)
        if (!share->is_gone && path_within(path, share->path) &&
            (!found || path_within(share->path, found->path)))
            found = share;
    return found;
}

void plan_drop_exceptions(const char *path)
{
    for (struct guarded_share *share = plan.shares; share < plan.shares + plan.share_count; share++)
        share->is_gone |= share->reach != REACH_WRITE && path_within(share->path, path);
}

enum reach plan_reach(const char *path)
{
    const struct guarded_share *share = plan_share(path);

    return share ? share->reach : REACH_NONE;
}

bool plan_is_home(const char *path)
{
    const struct guarded_share *share = plan_share(path);

    return share && strcmp(share->path, share->inside) != 0;
}

bool plan_has_share_in(const char *path)
{
    for (size_t i = 0; i < plan.share_count; i++)
        if (path_within(plan.shares[i].path, path))
            return true;
    return false;
}

char *plan_to_host(const char *inside)
{
    const struct guarded_share *found = NULL;

    for (const struct guarded_share *share = plan.shares; share < plan.shares + plan.share_count;
         share++)
        if (path_within(inside, share->inside) &&
            (!found || path_within(share->inside, found->inside)))
            found = share;
    if (!found || found->reach != REACH_WRITE)
        return NULL;
    return xasprintf("%s%s", found->path, inside + strlen(found->inside));
}

char *plan_to_inside(const char *path)
{
    const struct guarded_share *share = plan_share(path);

    return share ? xasprintf("%s%s", share->inside, path + strlen(share->path)) : xstrdup(path);
}
