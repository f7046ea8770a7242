/* What the user database said is kept among the configuration's files, under "user:NAME" and
 * "group:NAME" for an id, and "admin:UID" for a name. No path looks like those. */
#include "common/config/users.h"

#include <grp.h>
#include <pwd.h>

#include "common/base/memory.h"
#include "common/config/config.h"

#define ID_MAX ((id_t)-2)

static bool look_up(const char *name, bool is_group, id_t *id)
{
    const struct group *group = is_group ? getgrnam(name) : NULL;
    const struct passwd *user = is_group ? NULL : getpwnam(name);

    if (group || user)
        *id = group ? group->gr_gid : user->pw_uid;
    return group || user;
}

static void resolve(struct reader *reader, const char *name, struct user_entry *entry)
{
    AUTO(free) char *key = xasprintf("%s:%s", entry->is_group ? "group" : "user", name);
    const struct slice *kept = hashmap_get(&reader->config->files, slice_of(key));
    uint64_t number = 0;

    if (!kept && !reader->replay && look_up(name, entry->is_group, &entry->id))
        kept =
            config_keep_file(reader->config, key, slice_of(reader_printf(reader, "%u", entry->id)));
    entry->known = text_parse_uint(kept ? *kept : slice_of(name), ID_MAX, &number) == 0;
    entry->id = number;
}

static int read_entry(struct reader *reader, yaml_node_t *node, void *target)
{
    struct user_entry *entry = target;
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    entry->is_group = *text == '@';

    const char *name = text + entry->is_group;
    if (strchr(name, ','))
        return reader_fail(reader, node, "put several names in brackets: `%s: [ann, \"@devs\"]`",
                           reader->key);
    if (!*name || strchr("%+", *name) || strpbrk(name, "*:"))
        return reader_fail(reader, node,
                           "\"%.80s\" names no user or group. Write a user's name, a uid, or "
                           "\"@GROUP\" in quotes.",
                           text);

    resolve(reader, name, entry);
    if (!entry->known)
        reader_warn(reader, node,
                    "this host has no %s \"%.80s\", so that entry lets nobody in. Correct it, or "
                    "run `tower reload` once it exists.%s",
                    entry->is_group ? "group" : "user", name,
                    entry->is_group ? "" : " A group is written \"@NAME\".");
    return 0;
}

int read_users(struct reader *reader, yaml_node_t *node, void *target)
{
    struct user_list *list = target;

    return read_list(reader, node, read_entry, sizeof(*list->entries), &list->entries,
                     &list->count);
}

static void keep_admin_name(struct config *config, const struct passwd *user)
{
    AUTO(free) char *key = user ? xasprintf("admin:%u", user->pw_uid) : NULL;

    if (user)
        config_keep_file(config, key, slice_of(user->pw_name));
}

int read_admins(struct reader *reader, yaml_node_t *node, void *target)
{
    const struct user_list *list = target;
    int r = read_users(reader, node, target);

    for (size_t i = 0; r == 0 && !reader->replay && i < list->count; i++) {
        const struct user_entry *entry = &list->entries[i];
        const struct group *group = entry->known && entry->is_group ? getgrgid(entry->id) : NULL;

        if (entry->known && !entry->is_group)
            keep_admin_name(reader->config, getpwuid(entry->id));
        for (size_t member = 0; group && group->gr_mem[member]; member++)
            keep_admin_name(reader->config, getpwnam(group->gr_mem[member]));
    }
    return r;
}

const char *config_admin_name(const struct config *config, uid_t uid)
{
    AUTO(free) char *key = xasprintf("admin:%u", uid);
    const struct slice *name = hashmap_get(&config->files, slice_of(key));

    return name ? name->ptr : NULL;
}

static bool is_in_group(const struct caller *caller, gid_t gid)
{
    for (size_t i = 0; i < caller->group_count; i++)
        if (caller->groups[i] == gid)
            return true;
    return caller->gid == gid;
}

bool user_list_has(const struct user_list *list, const struct caller *caller)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct user_entry *entry = &list->entries[i];

        if (entry->known &&
            (entry->is_group ? is_in_group(caller, entry->id) : entry->id == caller->uid))
            return true;
    }
    return false;
}

bool operator_serves(const struct operator_config *who, const struct caller *caller)
{
    return caller->uid == 0 || user_list_has(&who->users, caller);
}

int config_choose_operator(const struct config *config, const struct caller *caller,
                           const char *wanted, const struct operator_config **who,
                           struct error *error)
{
    AUTO(buffer_release) struct buffer names = {0};
    const char *last = NULL;
    size_t count = 0;

    for (size_t i = 0; i < config->operator_count; i++) {
        if (!operator_serves(&config->operators[i], caller))
            continue;
        last = config->operators[i].name;
        buffer_printf(&names, "%s%s", count++ ? ", " : "", last);
    }

    const char *name = wanted ?: count == 1 ? last : "default";
    *who = config_operator(config, slice_of(name));
    if (*who && operator_serves(*who, caller))
        return 0;

    *who = NULL;
    if (caller->uid == 0 && (wanted || count == 0))
        return config_require_operator(config, name, who, error);
    if (count == 0)
        return error_set_code(error, EPERM, "forbidden",
                              "no operator lists you (uid %u). " HOW_TO_BE_LISTED, caller->uid);
    if (!wanted)
        return error_set_code(error, EINVAL, "bad_params",
                              "there is no operator \"default\" for you. Choose one with "
                              "--operator: %.600s.",
                              buffer_string(&names));
    return error_set_code(error, EPERM, "forbidden",
                          "you have no operator \"%.80s\", only %.500s. " HOW_TO_BE_LISTED, wanted,
                          buffer_string(&names));
}
