#include "cli/stack/spec.h"

#include <inttypes.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define SPEC_MAX ((size_t)16 << 20)

/* An rlimit of "unlimited" is 2^64 - 1, which jansson cannot hold. It passes through as -1. */
static const char *const unlimited[][2] = {
    {"\"hard\":18446744073709551615", "\"hard\":-1"},
    {"\"soft\":18446744073709551615", "\"soft\":-1"},
};

static void replace_all(struct buffer *text, const char *old, const char *new)
{
    struct buffer changed = {0};
    const char *rest = buffer_string(text);

    for (const char *found; (found = strstr(rest, old)); rest = found + strlen(old))
        buffer_printf(&changed, "%.*s%s", (int)(found - rest), rest, new);
    buffer_append(&changed, slice_of(rest));
    buffer_release(text);
    *text = changed;
}

int spec_load(const char *path, json_t **spec, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    json_error_t problem;
    int r = file_read(path, SPEC_MAX, &text);

    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m", path);
    for (size_t i = 0; i < ARRAY_LEN(unlimited); i++)
        replace_all(&text, unlimited[i][0], unlimited[i][1]);
    *spec = json_loads(buffer_string(&text), JSON_REJECT_DUPLICATES, &problem);
    return *spec ? 0 : error_set(error, EINVAL, "cannot read %s: %s", path, problem.text);
}

int spec_save(const json_t *spec, const char *path, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(free) char *dumped = json_dumps(spec, JSON_COMPACT);

    buffer_append(&text, slice_of(dumped));
    for (size_t i = 0; i < ARRAY_LEN(unlimited); i++)
        replace_all(&text, unlimited[i][1], unlimited[i][0]);

    int r = file_replace(path, buffer_slice(&text), 0600);
    return r < 0 ? error_set(error, -r, "cannot write %s: %m", path) : 0;
}

static bool holds(const json_t *value, const char *text)
{
    return slice_equal(slice_of(json_string_value(value)), slice_of(text));
}

/* An entry with a path joins a namespace that exists, and no entry means the host's. */
static bool has_own_namespace(const json_t *spec, const char *type)
{
    const json_t *namespaces = json_object_get(json_object_get(spec, "linux"), "namespaces");
    json_t *entry;
    size_t i;

    json_array_foreach(namespaces, i, entry)
        if (holds(json_object_get(entry, "type"), type))
            return json_string_length(json_object_get(entry, "path")) == 0;
    return false;
}

static json_t *capability_sets(const json_t *spec)
{
    return json_object_get(json_object_get(spec, "process"), "capabilities");
}

/* With any of these, a process could rewrite the host's rules or move out from under them. */
static const char *escaping_capability(const json_t *spec)
{
    static const char *const escaping[] = {"CAP_SYS_ADMIN", "CAP_SYS_MODULE",
                                           "CAP_SYS_RAWIO", "CAP_BPF",
                                           "CAP_NET_ADMIN", "CAP_DAC_READ_SEARCH"};
    const char *kind;
    json_t *set, *capability;
    size_t i;

    for (size_t each = 0; each < ARRAY_LEN(escaping); each++)
        json_object_foreach(capability_sets(spec), kind, set)
            json_array_foreach(set, i, capability)
                if (holds(capability, escaping[each]))
                    return escaping[each];
    return NULL;
}

static void remove_starting_with(json_t *list, const char *prefix)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (slice_starts_with(slice_of(json_string_value(json_array_get(list, i))),
                              slice_of(prefix)))
            json_array_remove(list, i);
}

int spec_confine(json_t *spec, const char *id, bool systemd_cgroup, struct error *error)
{
    json_t *platform = json_object_get(spec, "linux"), *set;
    const char *capability = escaping_capability(spec), *kind;

    if (!has_own_namespace(spec, "network"))
        return error_set(error, EPERM,
                         "a pinned container needs a network namespace of its own. Use "
                         "--network tower_agentnet.");
    if (!has_own_namespace(spec, "pid"))
        return error_set(error, EPERM,
                         "a pinned container needs a PID namespace of its own. Leave out --pid.");
    if (capability)
        return error_set(error, EPERM,
                         "a container with %s could get around its pin. Leave out --privileged "
                         "and --cap-add.",
                         capability);
    if (json_array_size(json_object_get(platform, "uidMappings")) > 0)
        return error_set(error, ENOTSUP,
                         "a container with a uid mapping could not read its token. Use "
                         "--userns host.");

    json_object_foreach(capability_sets(spec), kind, set)
        remove_starting_with(set, "CAP_NET_RAW");
    json_object_set_new(platform, "cgroupsPath",
                        systemd_cgroup ? json_sprintf(RUNTIME_SLICE ":docker:%s", id)
                                       : json_sprintf(RUNTIME_CGROUP "/%s", id));
    return 0;
}

uid_t spec_user(const json_t *spec)
{
    const json_t *user = json_object_get(json_object_get(spec, "process"), "user");

    return (uid_t)json_number_at(user, "uid");
}

static json_t *list_in(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

void spec_set_variable(json_t *spec, const char *name, const char *value)
{
    json_t *variables = list_in(json_object_get(spec, "process"), "env");
    AUTO(free) char *prefix = xasprintf("%s=", name);

    remove_starting_with(variables, prefix);
    json_array_append_new(variables, json_sprintf("%s%s", prefix, value));
}

void spec_mount_file(json_t *spec, const char *source, const char *destination)
{
    json_t *mounts = list_in(spec, "mounts");

    for (size_t i = json_array_size(mounts); i-- > 0;)
        if (holds(json_object_get(json_array_get(mounts, i), "destination"), destination))
            json_array_remove(mounts, i);
    json_array_append_new(mounts, json_pack("{s:s,s:s,s:s,s:[s,s,s,s,s]}", "destination",
                                            destination, "type", "bind", "source", source,
                                            "options", "bind", "ro", "nosuid", "nodev", "noexec"));
}

static const struct {
    const char *resource, *field;
} limit_fields[] = {
    [LIMIT_MEMORY] = {"memory", "limit"},
    [LIMIT_PROCESSES] = {"pids", "limit"},
    [LIMIT_CPUS] = {"cpu", "quota"},
};

uint64_t spec_limit(const json_t *spec, enum run_limit limit)
{
    const json_t *resources = json_object_get(json_object_get(spec, "linux"), "resources");
    json_int_t amount = json_number_at(json_object_get(resources, limit_fields[limit].resource),
                                       limit_fields[limit].field);

    return amount > 0 ? amount : 0;
}

static json_t *object_in(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

void spec_set_limit(json_t *spec, enum run_limit limit, uint64_t amount)
{
    json_t *resources = object_in(object_in(spec, "linux"), "resources");
    json_t *resource = object_in(resources, limit_fields[limit].resource);

    json_object_set_new(resource, limit_fields[limit].field, json_integer((json_int_t)amount));
    if (limit == LIMIT_MEMORY) /* `swap` counts the memory too. */
        json_object_set_new(resource, "swap", json_integer((json_int_t)amount));
    if (limit == LIMIT_CPUS)
        json_object_set_new(resource, "period", json_integer(CPU_PERIOD));
}

void spec_mount_tmp(json_t *spec)
{
    json_t *mounts = list_in(spec, "mounts"), *mount;
    size_t i;

    json_array_foreach(mounts, i, mount) {
        struct slice destination = slice_of(json_text_at(mount, "destination"));

        if (slice_equal(destination, SLICE("/tmp")) ||
            slice_starts_with(destination, SLICE("/tmp/")))
            return;
    }
    json_array_append_new(mounts, json_pack("{s:s,s:s,s:s,s:[s]}", "destination", "/tmp", "type",
                                            "tmpfs", "source", "tmpfs", "options", "mode=1777"));
}

static bool has_size(const json_t *mount)
{
    json_t *option;
    size_t i;

    json_array_foreach(json_object_get(mount, "options"), i, option)
        if (slice_starts_with(slice_of(json_string_value(option)), SLICE("size=")))
            return true;
    return false;
}

void spec_size_memory_folders(json_t *spec, uint64_t size)
{
    json_t *mount;
    size_t i;

    json_array_foreach(json_object_get(spec, "mounts"), i, mount)
        if (holds(json_object_get(mount, "type"), "tmpfs") && !has_size(mount))
            json_array_append_new(list_in(mount, "options"), json_sprintf("size=%" PRIu64, size));
}
