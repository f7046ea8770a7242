#include "cli/run/blueprint.h"

#include "cli/home/gitconfig.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/wire/command_link.h"

static json_t *describe_share(const struct share *share, json_t *seeds)
{
    static const char *const modes[] = {[SHARE_READ] = "read",
                                        [SHARE_WRITE] = "write",
                                        [SHARE_EMPTY] = "empty",
                                        [SHARE_MEMORY] = "memory",
                                        [SHARE_FRAME] = "empty"};

    return json_pack("{s:o,s:o*,s:s,s:b,s:b,s:b,s:b,s:O*}", "path", path_to_json(share->path),
                     "source", path_to_json(share->source), "mode", modes[share->mode], "named",
                     share->reason == SHARE_BY_NAME, "project", share->reason == SHARE_FOR_PROJECT,
                     "lone", share_is_lone(share), "has_own_folder",
                     share->form == SHARE_LONE_IN_OWN_FOLDER, "seeds", seeds);
}

static json_t *describe_shares(const struct plan *plan, bool mounted)
{
    json_t *shares = json_array();

    for (size_t i = 0; i < plan->view.share_count; i++) {
        const struct share *share = &plan->view.shares[i];
        bool is_home = strcmp(share->path, plan->account.home) == 0;

        if ((share->form == SHARE_MOUNTED) == mounted)
            json_array_append_new(shares, describe_share(share, is_home ? plan->home.seeds : NULL));
    }
    return shares;
}

/* The settings that lead each client to the socket, which the reaper adds. */
static json_t *describe_gateway_folder(const struct plan *plan)
{
    AUTO(json_decref) json_t *seeds = json_object();

    for (size_t i = 0; i < plan->config->provider_count; i++) {
        const struct provider *provider = &plan->config->providers[i];

        if (provider_wants_socket(provider, plan->who)) {
            AUTO(free) char *name = xasprintf("%s/%s", provider->name, provider->socket.file);
            const char *place = strstr(provider->socket.text, SOCKET_PLACEHOLDER);
            AUTO(free)
            char *text =
                xasprintf("%.*s" SANDBOX_GATEWAY_SOCKET "%s", (int)(place - provider->socket.text),
                          provider->socket.text, place + strlen(SOCKET_PLACEHOLDER));

            json_object_set_new(seeds, name, path_to_json(text));
        }
    }
    return describe_share(&(struct share){SANDBOX_GATEWAY_FOLDER, .mode = SHARE_MEMORY}, seeds);
}

static json_t *describe_devices(const struct view *view)
{
    json_t *devices = json_array();

    for (size_t i = 0; i < view->device_count; i++)
        json_array_append_new(devices, json_pack("{s:o}", "path", path_to_json(view->devices[i])));
    return devices;
}

/* One that lies in a share of the host's is there already, as is one behind another link. */
static bool needs_making(const struct view *view, size_t index)
{
    const char *path = view->links[index].path;
    const struct share *share = view_find(view, path);

    for (size_t i = 0; i < view->link_count; i++)
        if (path_within(path, view->links[i].path) &&
            (i < index || strcmp(path, view->links[i].path) != 0))
            return false;
    return !share || share->mode == SHARE_EMPTY || share_is_lone(share);
}

static json_t *describe_links(const struct view *view)
{
    json_t *links = json_array();

    for (size_t i = 0; i < view->link_count; i++)
        if (needs_making(view, i))
            json_array_append_new(links,
                                  json_pack("{s:o,s:o}", "path", path_to_json(view->links[i].path),
                                            "target", path_to_json(view->links[i].target)));
    return links;
}

static json_t *describe_guards(const struct view *view)
{
    static const char *const kinds[] = {
        [GUARD_IN_PLACE] = "in_place", [GUARD_READ_ONLY] = "read_only", [GUARD_HIDDEN] = "hidden"};
    json_t *guards = json_array();

    for (size_t i = 0; i < view->guard_count; i++) {
        const struct view_guard *guard = &view->guards[i];
        const struct share *share = view_find(view, guard->path);

        if (share && (share->form == SHARE_MOUNTED || guard->kind != GUARD_IN_PLACE))
            json_array_append_new(guards, json_pack("{s:o,s:s}", "path", path_to_json(guard->path),
                                                    "kind", kinds[guard->kind]));
    }
    return guards;
}

static void add_file(json_t *files, const char *path, struct buffer *text)
{
    json_array_append_new(
        files, json_pack("{s:s,s:o}", "path", path, "text", path_to_json(buffer_string(text))));
    buffer_release(text);
}

/* The host's users may come from a directory service, which the sandbox cannot reach. */
static void add_accounts(json_t *files, const struct user_account *user, const json_t *groups)
{
    struct buffer text = {0};
    const json_t *group;
    size_t index;

    buffer_printf(&text, "root:x:0:0::/root:/bin/sh\n%s:x:%u:%lld::%s:/bin/sh\n", user->name,
                  user->uid, json_number_at(json_array_get(groups, 0), "gid"), user->home);
    add_file(files, "/etc/passwd", &text);

    buffer_printf(&text, "root:x:0:\n");
    json_array_foreach(groups, index, group) {
        const char *name = json_text_at(group, "name");

        if (name || index == 0)
            buffer_printf(&text, "%s:x:%lld:%s\n", name ?: user->name, json_number_at(group, "gid"),
                          index == 0 ? "" : user->name);
    }
    add_file(files, "/etc/group", &text);
}

static json_t *describe_files(const struct plan *plan)
{
    json_t *files = json_array();
    struct buffer text = {0};

    buffer_printf(&text,
                  "127.0.0.1 localhost\n::1 localhost\n"
                  "127.0.0.1 " SANDBOX_HOSTNAME "\n::1 " SANDBOX_HOSTNAME "\n127.0.0.1 gateway\n");
    add_file(files, "/etc/hosts", &text);

    buffer_printf(&text, "# The gateway, which knows only the names that a rule could "
                         "allow.\nnameserver 127.0.0.1\n");
    add_file(files, "/etc/resolv.conf", &text);
    add_accounts(files, &plan->account, json_object_get(plan->lease.opened, "groups"));
    return files;
}

static json_t *describe_git_configs(const struct shell *shell)
{
    json_t *configs = json_pack("[s]", "/etc/gitconfig");
    char *paths[GIT_USER_FILES];

    gitconfig_user_files(shell, paths);
    for (size_t i = 0; i < GIT_USER_FILES; i++) {
        json_array_append_new(configs, path_to_json(paths[i]));
        free(paths[i]);
    }
    return configs;
}

/* What the guard reads besides; see guard/base/plan.h. */
static json_t *describe_for_guard(const struct plan *plan)
{
    return json_pack("{s:o,s:o,s:o*,s:o,s:o}", "state", path_to_json(plan->state), "top",
                     path_to_json(plan->project), "git_folder", path_to_json(plan->git_folder),
                     "git_configs", describe_git_configs(&plan->shell), "unmounted",
                     describe_shares(plan, false));
}

int blueprint_write(const struct plan *plan, struct error *error)
{
    const struct view *view = &plan->view;
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(json_decref)
    json_t *blueprint = json_pack(
        "{s:o,s:o,s:o,s:o,s:o,s:o}", "workdir", path_to_json(view->workdir), "home",
        path_to_json(plan->account.home), "shares", describe_shares(plan, true), "links",
        describe_links(view), "files", describe_files(plan), "guards", describe_guards(view));

    json_object_set_new(blueprint, "devices", describe_devices(view));
    if (plan->relay.serves_socket)
        json_array_append_new(json_object_get(blueprint, "shares"), describe_gateway_folder(plan));
    json_object_update_new(blueprint, describe_for_guard(plan));
    json_append(&text, blueprint);

    int fd = file_in_memory("blueprint", buffer_slice(&text));
    return fd < 0 ? error_set(error, -fd, "cannot write the plan of the sandbox's files: %m") : fd;
}
