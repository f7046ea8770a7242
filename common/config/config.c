#include "common/config/config.h"

#include <libgen.h>

#include "common/base/memory.h"
#include "common/config/arena.h"

#define CONFIG_VERSION 1

static int read_version(struct reader *reader, yaml_node_t *node, void *target)
{
    uint64_t version;
    int r = read_count(reader, node, &version);

    (void)target;
    if (r == 0 && version != CONFIG_VERSION)
        return reader_fail(reader, node,
                           "this is a version %ju configuration, and this Tower reads version %d. "
                           "Upgrade Tower.",
                           (uintmax_t)version, CONFIG_VERSION);
    return r;
}

static int read_indexed(struct reader *reader, yaml_node_t *node, read_fn read, size_t size,
                        void *array, size_t *count, struct hashmap *by_name)
{
    int r = read_named(reader, node, read, size, array, count);
    char *element;

    memcpy(&element, array, sizeof(element));
    for (size_t i = 0; r == 0 && i < *count; i++, element += size)
        hashmap_put(by_name, slice_of(*(const char **)element), element);
    return r;
}

static int read_providers(struct reader *reader, yaml_node_t *node, void *target)
{
    struct config *config = target;

    return read_indexed(reader, node, read_provider, sizeof(struct provider), &config->providers,
                        &config->provider_count, &config->providers_by_name);
}

static int read_profiles(struct reader *reader, yaml_node_t *node, void *target)
{
    struct config *config = target;

    return read_indexed(reader, node, read_profile, sizeof(struct profile), &config->profiles,
                        &config->profile_count, &config->profiles_by_name);
}

static int read_operators(struct reader *reader, yaml_node_t *node, void *target)
{
    struct config *config = target;

    return read_indexed(reader, node, read_operator, sizeof(struct operator_config),
                        &config->operators, &config->operator_count, &config->operators_by_name);
}

static int read_metrics(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("listen", read_address, struct config, metrics_listen),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static int read_root(struct reader *reader, yaml_node_t *node, void *target)
{
    /* A section may refer to those above it. */
    static const struct key keys[] = {
        {"version", read_version, .required = true},
        KEY("admins", read_admins, struct config, admins),
        KEY("gateway", read_gateway, struct config, gateway),
        KEY("governor", read_governor, struct config, governor),
        KEY("vault", read_vault, struct config, vault),
        KEY("store", read_store, struct config, store),
        KEY("audit", read_audit, struct config, audit),
        WHOLE_KEY("metrics", read_metrics),
        KEY("region_api", read_region_api, struct config, region_api),
        WHOLE_KEY("providers", read_providers),
        WHOLE_KEY("profiles", read_profiles),
        WHOLE_KEY("operators", read_operators),
        KEY("stack", read_stack, struct config, stack),
        {0},
    };

    return read_versioned(reader, node, keys, target);
}

struct slice *config_keep_file(struct config *config, const char *path, struct slice text)
{
    struct slice *kept = arena_alloc(&config->arena, sizeof(*kept) + text.len + 1);

    *kept = (struct slice){(char *)(kept + 1), text.len};
    if (text.len > 0)
        memcpy(kept + 1, text.ptr, text.len);
    hashmap_put(&config->files, slice_of(path), kept);
    return kept;
}

int config_read(struct config *config, bool replay, struct error *error)
{
    AUTO(free) char *folder = xstrdup(config->path);
    struct reader reader = {
        .config = config, .folder = dirname(folder), .replay = replay, .error = error};
    struct slice text;
    int r = reader_load(&reader, config->path, &text);

    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m.%s", config->path,
                         r == -ENOENT   ? " Make it with `tower init`."
                         : r == -EACCES ? " Use sudo."
                         : r == -EFBIG  ? " The limit is 16 MiB."
                                        : "");
    gateway_config_defaults(&config->gateway);
    governor_config_defaults(&config->governor);
    audit_config_defaults(&config->audit);
    stack_config_defaults(&config->stack);
    return reader_include(&reader, config->path, text, read_root, config);
}

static int load(const char *path, const struct slice *text, struct config **out,
                struct error *error)
{
    AUTO(config_free) struct config *config = NEW(struct config);

    config->path = xstrdup(path);
    if (text)
        config_keep_file(config, path, *text);

    int r = config_read(config, false, error);
    if (r == 0)
        *out = TAKE_PTR(config);
    return r;
}

int config_load(const char *path, struct config **config, struct error *error)
{
    return load(path, NULL, config, error);
}

int config_parse(const char *path, struct slice text, struct config **config, struct error *error)
{
    return load(path, &text, config, error);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->provider_count; i++)
        provider_release(&config->providers[i]);
    hashmap_clear(&config->providers_by_name, NULL);
    hashmap_clear(&config->profiles_by_name, NULL);
    hashmap_clear(&config->operators_by_name, NULL);
    hashmap_clear(&config->apis_by_name, NULL);
    hashmap_clear(&config->trust_by_pem, NULL);
    hashmap_clear(&config->files, NULL);
    arena_free(config->arena);
    free(config->warnings);
    free(config->path);
    free(config);
}

const struct provider *config_provider(const struct config *config, struct slice name)
{
    return hashmap_get(&config->providers_by_name, name);
}

const struct operator_config *config_operator(const struct config *config, struct slice name)
{
    return hashmap_get(&config->operators_by_name, name);
}

int config_unknown_name(const struct hashmap *known, const char *kind, const char *name,
                        struct error *error)
{
    struct hashmap_walk walk = {0};
    const char *nearest = NULL;

    for (struct hashmap_entry *entry; (entry = hashmap_next(known, &walk));)
        if (!nearest || text_distance(name, entry->key) < text_distance(name, nearest))
            nearest = entry->key;
    if (!nearest)
        return error_set_code(error, ENOENT, "not_found",
                              "there is no %s \"%.80s\". Add it under `%ss:` in the configuration.",
                              kind, name, kind);
    return error_set_code(error, ENOENT, "not_found",
                          "there is no %s \"%.80s\". Did you mean \"%s\"? If not, add it under "
                          "`%ss:` in the configuration.",
                          kind, name, nearest, kind);
}

int config_require_provider(const struct config *config, const char *name,
                            const struct provider **provider, struct error *error)
{
    *provider = config_provider(config, slice_of(name));
    return *provider ? 0 : config_unknown_name(&config->providers_by_name, "provider", name, error);
}

int config_require_operator(const struct config *config, const char *name,
                            const struct operator_config **found, struct error *error)
{
    *found = config_operator(config, slice_of(name));
    return *found ? 0 : config_unknown_name(&config->operators_by_name, "operator", name, error);
}
