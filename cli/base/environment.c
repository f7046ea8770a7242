#include "cli/base/environment.h"

#include <ctype.h>

#include "common/base/memory.h"
#include "common/wire/command_link.h"

#define GATEWAY_NAME "gateway"

/* What else leads to a run's own servers. Some clients know no ranges, or want the brackets. */
#define OWN_NAMES                                                                                  \
    "," SANDBOX_HOSTNAME ",.localhost,0.0.0.0,127.0.0.2,127.0.1.1,127.0.0.0/8,::,[::],[::1]"

static char **find(const struct environment *environment, const char *name)
{
    size_t len = strlen(name);

    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->entries[i], name, len) == 0 && environment->entries[i][len] == '=')
            return &environment->entries[i];
    return NULL;
}

const char *environment_get(const struct environment *environment, const char *name)
{
    char **entry = find(environment, name);

    return entry ? *entry + strlen(name) + 1 : NULL;
}

void environment_set(struct environment *environment, const char *name, const char *value)
{
    char *text = xasprintf("%s=%s", name, value);
    char **entry = find(environment, name);

    if (entry) {
        free(*entry);
        *entry = text;
        return;
    }
    environment->entries =
        xreallocarray(environment->entries, environment->count + 2, sizeof(char *));
    environment->entries[environment->count++] = text;
    environment->entries[environment->count] = NULL;
}

void environment_put(struct environment *environment, const char *entry)
{
    const char *equals = strchr(entry, '=');
    AUTO(free) char *name = equals ? xstrndup(entry, equals - entry) : NULL;

    if (name)
        environment_set(environment, name, equals + 1);
}

void environment_add_all(struct environment *environment, const struct environment *added)
{
    for (size_t i = 0; i < added->count; i++)
        environment_put(environment, added->entries[i]);
}

void environment_unset(struct environment *environment, const char *name)
{
    char **entry = find(environment, name);

    if (entry) {
        free(*entry);
        memmove(entry, entry + 1,
                (environment->entries + environment->count-- - entry) * sizeof(*entry));
    }
}

void shell_quote(struct buffer *script, struct slice text)
{
    struct slice part;

    buffer_append(script, SLICE("'"));
    while (slice_cut(text, '\'', &part, &text))
        buffer_printf(script, "%.*s'\\''", SLICE_ARG(part));
    buffer_printf(script, "%.*s'", SLICE_ARG(part));
}

void environment_export(struct buffer *script, const struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++) {
        struct slice name, value;

        slice_cut(slice_of(environment->entries[i]), '=', &name, &value);
        buffer_printf(script, "export %.*s=", SLICE_ARG(name));
        shell_quote(script, value);
        buffer_append(script, SLICE("\n"));
    }
}

void environment_release(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
    *environment = (struct environment){0};
}

/* What the providers' variables are made from. */
struct environment_builder {
    struct environment variables;
    const struct config *config;
    const struct runtime_access *access;
    struct slice gateway_host;
};

static void append_placeholder(struct buffer *out, const struct runtime_access *access,
                               const struct provider *provider, enum placeholder placeholder)
{
    const char *port = strrchr(access->gateway, ':') + 1;

    switch (placeholder) {
    case PLACEHOLDER_BASE_URL:
        return buffer_printf(out, "http://%s/proxy/%s", access->gateway, provider->name);
    case PLACEHOLDER_HOST_URL:
        return buffer_printf(out, "http://%s." GATEWAY_NAME ":%s", provider->name, port);
    case PLACEHOLDER_HOST:
        return buffer_printf(out, "%s." GATEWAY_NAME, provider->name);
    case PLACEHOLDER_PORT:
        return buffer_append(out, slice_of(port));
    case PLACEHOLDER_TOKEN:
        return buffer_append(out, slice_of(access->token));
    case PLACEHOLDER_NONE:
        return;
    }
}

char *access_expand(const struct runtime_access *access, const struct provider *provider,
                    const char *template)
{
    AUTO(buffer_release) struct buffer value = {0};

    for (struct slice rest = slice_of(template); rest.len;) {
        enum placeholder placeholder = placeholder_take(&rest);

        append_placeholder(&value, access, provider, placeholder);
        if (placeholder == PLACEHOLDER_NONE) {
            buffer_append(&value, slice_head(rest, 1));
            rest = slice_skip(rest, 1);
        }
    }
    return xstrdup(buffer_string(&value));
}

/* Where two providers claim a name, the first in the configuration has it. */
static void offer(struct environment_builder *builder, const struct provider *provider,
                  const char *name, const char *template)
{
    AUTO(free) char *value = access_expand(builder->access, provider, template);

    if (!environment_get(&builder->variables, name))
        environment_set(&builder->variables, name, value);
}

static void add_declared(struct environment_builder *builder, const struct provider *provider)
{
    const struct variable_list *list = &provider->variables;

    for (size_t i = 0; i < list->count; i++)
        offer(builder, provider, list->items[i].name, list->items[i].value);
}

/* Every provider has these, so the second of two with one preset can be reached too. */
static const struct variable by_name[] = {{"BASE_URL", "{base_url}"}, {"API_KEY", "{token}"}};

static char *name_after(const struct provider *provider, const char *ending)
{
    char *name =
        xasprintf("%s%s_%s", isdigit(provider->name[0]) ? "_" : "", provider->name, ending);

    for (char *letter = name; *letter; letter++)
        *letter = isalnum(*letter) ? toupper(*letter) : '_';
    return name;
}

static void add_by_name(struct environment_builder *builder, const struct provider *provider)
{
    for (size_t i = 0; i < ARRAY_LEN(by_name); i++) {
        AUTO(free) char *name = name_after(provider, by_name[i].name);

        offer(builder, provider, name, by_name[i].value);
    }
}

const char *provider_variable(const struct provider *provider, const char *name)
{
    for (size_t i = 0; i < provider->variables.count; i++)
        if (strcmp(provider->variables.items[i].name, name) == 0)
            return provider->variables.items[i].value;
    for (size_t i = 0; i < ARRAY_LEN(by_name); i++) {
        AUTO(free) char *own = name_after(provider, by_name[i].name);

        if (strcmp(own, name) == 0)
            return by_name[i].value;
    }
    return NULL;
}

/* git-config(1), "Environment": settings without a file. */
static uint64_t count_git_settings(const struct environment *environment)
{
    uint64_t count = 0;

    text_parse_uint(slice_of(environment_get(environment, "GIT_CONFIG_COUNT")), UINT16_MAX, &count);
    return count;
}

static char *git_setting_name(const char *part, uint64_t index)
{
    return xasprintf("GIT_CONFIG_%s_%ju", part, (uintmax_t)index);
}

static void add_git_setting(struct environment *environment, const char *key, const char *value)
{
    uint64_t index = count_git_settings(environment);
    AUTO(free) char *key_name = git_setting_name("KEY", index);
    AUTO(free) char *value_name = git_setting_name("VALUE", index);
    AUTO(free) char *count = xasprintf("%ju", (uintmax_t)index + 1);

    environment_set(environment, "GIT_CONFIG_COUNT", count);
    environment_set(environment, key_name, key);
    environment_set(environment, value_name, value);
}

/* The key that leads to where one of the first `count` settings leads the URL, or NULL. */
static char *rewrite_for_git(const struct environment *environment, uint64_t count,
                             struct slice url)
{
    for (uint64_t i = 0; i < count; i++) {
        AUTO(free) char *key_name = git_setting_name("KEY", i);
        AUTO(free) char *value_name = git_setting_name("VALUE", i);
        struct slice key = slice_of(environment_get(environment, key_name));
        struct slice start = slice_of(environment_get(environment, value_name));

        if (slice_ends_with(key, SLICE(".insteadOf")) && slice_starts_with(url, start))
            return xasprintf("%.*s%.*s.insteadOf", (int)(key.len - strlen(".insteadOf")), key.ptr,
                             SLICE_ARG(slice_skip(url, start.len)));
    }
    return NULL;
}

void environment_add_git_shorthands(struct environment *environment, json_t *shorthands)
{
    uint64_t count = count_git_settings(environment);
    const char *shorthand;
    json_t *url;

    json_object_foreach(shorthands, shorthand, url) {
        AUTO(free)
        char *key = rewrite_for_git(environment, count, slice_of(json_string_value(url)));
        AUTO(free) char *known = rewrite_for_git(environment, count, slice_of(shorthand));

        if (key && !known)
            add_git_setting(environment, key, shorthand);
    }
}

/* Only a run's listener tells the gateway which of two providers at one URL is meant. */
static bool is_known_by_url(const struct environment_builder *builder,
                            const struct provider *provider)
{
    const struct config *config = builder->config;

    for (size_t i = 0; !builder->access->is_run && i < config->provider_count; i++)
        if (&config->providers[i] != provider &&
            strcmp(config->providers[i].upstream.spelled, provider->upstream.spelled) == 0)
            return false;
    return true;
}

/* Where it can be, it is the provider's own URL with http://, by way of the proxy: tools such as gh
 * tell the forge by what `git remote -v` shows. No client takes a proxy to loopback. */
static char *lead_git_to_gateway(struct environment_builder *builder,
                                 const struct provider *provider)
{
    const struct url *url = &provider->upstream.url;
    bool is_proxied = is_known_by_url(builder, provider) && !host_is_loopback(&url->host);
    char *base = is_proxied
                     ? xasprintf("http://%s%.*s", url_authority(url).text, SLICE_ARG(url->path))
                     : access_expand(builder->access, provider, "{base_url}");
    AUTO(free) char *key = xasprintf("http.%s/.%s", base, is_proxied ? "proxy" : "extraHeader");
    AUTO(free)
    char *value = is_proxied ? xstrdup(environment_get(&builder->variables, "http_proxy"))
                             : xasprintf("Authorization: Bearer %s", builder->access->token);

    add_git_setting(&builder->variables, key, value);
    return base;
}

/* Remotes keep their real URLs, SSH ones too, and git sends them to the gateway instead. */
static void add_git(struct environment_builder *builder, const struct provider *provider)
{
    const struct url *url = &provider->upstream.url;
    AUTO(free) char *base = lead_git_to_gateway(builder, provider);
    AUTO(free) char *instead_of = xasprintf("url.%s/.insteadOf", base);
    AUTO(free) char *web = xasprintf("%s/", provider->upstream.spelled);
    AUTO(free) char *scp = xasprintf("git@%s:", url->host.name);
    AUTO(free) char *ssh = xasprintf("ssh://git@%s/", url->host.name);
    AUTO(free) char *ssh_with_port = xasprintf("ssh://git@%s:22/", url->host.name);

    add_git_setting(&builder->variables, instead_of, web);
    if (url->path.len == 0) {
        add_git_setting(&builder->variables, instead_of, scp);
        add_git_setting(&builder->variables, instead_of, ssh);
        add_git_setting(&builder->variables, instead_of, ssh_with_port);
    }
}

bool provider_wants_socket(const struct provider *provider, const struct operator_config *who)
{
    return provider->socket.variable && operator_has_provider(who, provider);
}

static void add_socket(struct environment_builder *builder, const struct provider *provider)
{
    AUTO(free) char *folder = xasprintf(SANDBOX_GATEWAY_FOLDER "/%s", provider->name);

    offer(builder, provider, provider->socket.variable, folder);
}

static void add_providers(struct environment_builder *builder, const struct operator_config *who)
{
    const struct config *config = builder->config;
    const struct provider *end = config->providers + config->provider_count;

    for (const struct provider *provider = config->providers; provider < end; provider++)
        if (operator_has_provider(who, provider))
            add_declared(builder, provider);

    for (const struct provider *provider = config->providers; provider < end; provider++) {
        if (!operator_has_provider(who, provider))
            continue;
        add_by_name(builder, provider);
        if (provider->git)
            add_git(builder, provider);
        if (builder->access->is_run && provider_wants_socket(provider, who))
            add_socket(builder, provider);
    }
}

static void add_gateway(struct environment_builder *builder)
{
    const struct runtime_access *access = builder->access;
    bool is_listed = slice_equal(builder->gateway_host, SLICE("127.0.0.1")) ||
                     slice_equal(builder->gateway_host, SLICE(GATEWAY_NAME));
    AUTO(free) char *url = xasprintf("http://%s", access->gateway);
    AUTO(free) char *proxy = xasprintf("http://tower:%s@%s", access->token, access->gateway);
    AUTO(free)
    char *direct =
        xasprintf("localhost,127.0.0.1,::1," GATEWAY_NAME ",." GATEWAY_NAME OWN_NAMES "%s%.*s",
                  is_listed ? "" : ",", is_listed ? 0 : (int)builder->gateway_host.len,
                  builder->gateway_host.ptr);
    const char *const settings[][2] = {
        {"TOWER_GATEWAY", url},
        {"NAIVE_RUNTIME_TOKEN", access->token},
        {"http_proxy", proxy}, /* Clients differ on which case they read. */
        {"HTTP_PROXY", proxy},
        {"https_proxy", proxy},
        {"HTTPS_PROXY", proxy},
        {"no_proxy", direct},
        {"NO_PROXY", direct},
        {"NODE_USE_ENV_PROXY", "1"},
        {"GIT_HTTP_PROXY_AUTHMETHOD", "basic"}, /* Else git first waits to be challenged. */
    };

    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        environment_set(&builder->variables, settings[i][0], settings[i][1]);
}

void environment_add_access(struct environment *environment, const struct config *config,
                            const struct operator_config *who, const struct runtime_access *access)
{
    const char *colon = strrchr(access->gateway, ':');
    struct environment_builder builder = {
        .config = config,
        .access = access,
        .gateway_host = {access->gateway, colon - access->gateway},
    };

    if (access->gateway[0] == '[') /* no_proxy takes an IPv6 address bare. */
        builder.gateway_host = (struct slice){access->gateway + 1, builder.gateway_host.len - 2};

    add_gateway(&builder);
    add_providers(&builder, who);
    environment_add_all(environment, &builder.variables);
    environment_release(&builder.variables);
}
