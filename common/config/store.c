#include "common/config/store.h"

#include "common/base/clock.h"

#define KIB UINT64_C(1024)
#define SMALLEST_LOG (64 * KIB)

static bool holds_password(const char *after_scheme)
{
    struct slice authority = {after_scheme, strcspn(after_scheme, "/")}, user, rest;

    if (slice_cut(authority, '@', &user, &rest) && memchr(user.ptr, ':', user.len))
        return true;
    return strstr(after_scheme, "password=") != NULL;
}

int store_check_url(const char *url, struct error *error)
{
    struct slice text = slice_of(url);

    if (!slice_starts_with(text, SLICE("postgresql://")) &&
        !slice_starts_with(text, SLICE("postgres://")))
        return error_set(error, EINVAL,
                         "the store must be a URL such as postgresql://USER@HOST/DATABASE. "
                         "Leave it out to use SQLite.");
    if (holds_password(strstr(url, "://") + strlen("://")))
        return error_set(error, EINVAL,
                         "the store's URL holds a password. Put it in a file of mode 0600, and "
                         "write `store: {url: URL, password_file: FILE}`.");
    return 0;
}

static int read_store_url(struct reader *reader, yaml_node_t *node, void *target)
{
    struct error problem;
    int status = read_string(reader, node, target);

    if (status >= 0 && store_check_url(*(const char **)target, &problem) < 0)
        return reader_fail(reader, node, "%s", problem.message);
    return status;
}

int read_store(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("url", read_store_url, struct store_config, url),
        KEY("password_file", read_path, struct store_config, password_file),
        KEY("node", read_string, struct store_config, node),
        {0},
    };
    struct store_config *store = target;

    if (node->type == YAML_SCALAR_NODE && !node_is_null(node))
        return read_store_url(reader, node, &store->url);

    int status = read_mapping(reader, node, keys, store);

    if (status >= 0 && store->password_file && !store->url)
        return reader_fail(reader, node, "`password_file` needs a `url` beside it.");
    return status;
}

void audit_config_defaults(struct audit_config *audit)
{
    *audit = (struct audit_config){
        .sync = AUDIT_SYNC_SECOND,
        .max_age = 90 * DAY,
        .max_size = 20 * KIB * KIB * KIB,
    };
}

static int read_sync(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const names[] = {"second", "always", NULL};
    int choice = read_choice(reader, node, names);

    if (choice >= 0)
        *(enum audit_sync *)target = choice;
    return choice;
}

static int read_max_age(struct reader *reader, yaml_node_t *node, void *target)
{
    int status = read_duration(reader, node, target);

    if (status >= 0 && *(uint64_t *)target < SECOND)
        return reader_fail(reader, node, "`max_age` would keep nothing. Give 1s or more.");
    return status;
}

static int read_max_size(struct reader *reader, yaml_node_t *node, void *target)
{
    int status = read_size(reader, node, target);

    if (status >= 0 && *(uint64_t *)target < SMALLEST_LOG)
        return reader_fail(reader, node,
                           "`max_size` would keep nothing. Give 64KiB or more, with a unit.");
    return status;
}

int read_audit(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("sync", read_sync, struct audit_config, sync),
        KEY("max_age", read_max_age, struct audit_config, max_age),
        KEY("max_size", read_max_size, struct audit_config, max_size),
        KEY("row_quota", read_count, struct audit_config, row_quota),
        KEY("key_file", read_path, struct audit_config, key_file),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}
