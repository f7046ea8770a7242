#include "cli/environment.h"

#include <ctype.h>

#include "common/memory.h"

#define GATEWAY_NAME "gateway"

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

void environment_release(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
    *environment = (struct environment){0};
}

/* What the providers' variables are made from. */
struct builder {
    struct environment variables;
    const struct runtime_access *access;
    struct slice gateway_host, gateway_port;
    unsigned git_settings;
};

static void append_placeholder(struct buffer *out, const struct builder *builder,
                               const struct provider *provider, enum placeholder placeholder)
{
    switch (placeholder) {
    case PLACEHOLDER_BASE_URL:
        return buffer_printf(out, "http://%s/proxy/%s", builder->access->gateway, provider->name);
    case PLACEHOLDER_HOST_URL:
        return buffer_printf(out, "http://%s." GATEWAY_NAME ":%.*s", provider->name,
                             SLICE_ARG(builder->gateway_port));
    case PLACEHOLDER_HOST:
        return buffer_printf(out, "%s." GATEWAY_NAME, provider->name);
    case PLACEHOLDER_PORT:
        return buffer_append(out, builder->gateway_port);
    case PLACEHOLDER_TOKEN:
        return buffer_append(out, slice_of(builder->access->token));
    case PLACEHOLDER_NONE:
        return;
    }
}

static char *expand(const struct builder *builder, const struct provider *provider,
                    const char *template)
{
    AUTO(buffer_release) struct buffer value = {0};

    for (struct slice rest = slice_of(template); rest.len;) {
        enum placeholder placeholder = placeholder_take(&rest);

        append_placeholder(&value, builder, provider, placeholder);
        if (placeholder == PLACEHOLDER_NONE) {
            buffer_append(&value, slice_head(rest, 1));
            rest = slice_skip(rest, 1);
        }
    }
    return xstrdup(buffer_string(&value));
}

/* Where two providers claim a name, the first in the configuration has it. */
static void offer(struct builder *builder, const struct provider *provider, const char *name,
                  const char *template)
{
    AUTO(free) char *value = expand(builder, provider, template);

    if (!environment_get(&builder->variables, name))
        environment_set(&builder->variables, name, value);
}

static void add_declared(struct builder *builder, const struct provider *provider)
{
    const struct variable_list *list = &provider->variables;

    for (size_t i = 0; i < list->count; i++)
        offer(builder, provider, list->items[i].name, list->items[i].value);
}

/* Every provider has these, so the second of two with one preset can be reached too. */
static void add_by_name(struct builder *builder, const struct provider *provider)
{
    AUTO(free)
    char *stem = xasprintf("%s%s", isdigit(provider->name[0]) ? "_" : "", provider->name);

    for (char *letter = stem; *letter; letter++)
        *letter = isalnum(*letter) ? toupper(*letter) : '_';

    AUTO(free) char *base_url = xasprintf("%s_BASE_URL", stem);
    AUTO(free) char *api_key = xasprintf("%s_API_KEY", stem);
    offer(builder, provider, base_url, "{base_url}");
    offer(builder, provider, api_key, "{token}");
}

/* git-config(1), "Environment": settings without a file. */
static void add_git_setting(struct builder *builder, const char *key, const char *value)
{
    AUTO(free) char *key_name = xasprintf("GIT_CONFIG_KEY_%u", builder->git_settings);
    AUTO(free) char *value_name = xasprintf("GIT_CONFIG_VALUE_%u", builder->git_settings);
    AUTO(free) char *count = xasprintf("%u", ++builder->git_settings);

    environment_set(&builder->variables, "GIT_CONFIG_COUNT", count);
    environment_set(&builder->variables, key_name, key);
    environment_set(&builder->variables, value_name, value);
}

/* Remotes keep their real URLs, SSH ones too, and git sends them to the gateway instead. */
static void add_git(struct builder *builder, const struct provider *provider)
{
    const struct url *url = &provider->upstream.url;
    AUTO(free) char *instead_of = expand(builder, provider, "url.{base_url}/.insteadOf");
    AUTO(free) char *extra_header = expand(builder, provider, "http.{base_url}/.extraHeader");
    AUTO(free) char *authorization = expand(builder, provider, "Authorization: Bearer {token}");
    AUTO(free) char *web = xasprintf("%s/", provider->upstream.spelled);
    AUTO(free) char *scp = xasprintf("git@%s:", url->host.name);
    AUTO(free) char *ssh = xasprintf("ssh://git@%s/", url->host.name);

    add_git_setting(builder, extra_header, authorization);
    add_git_setting(builder, instead_of, web);
    if (url->path.len == 0) {
        add_git_setting(builder, instead_of, scp);
        add_git_setting(builder, instead_of, ssh);
    }
}

static void add_providers(struct builder *builder, const struct config *config,
                          const struct operator_config *who)
{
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
    }
}

static void add_gateway(struct builder *builder)
{
    const struct runtime_access *access = builder->access;
    bool is_listed = slice_equal(builder->gateway_host, SLICE("127.0.0.1")) ||
                     slice_equal(builder->gateway_host, SLICE(GATEWAY_NAME));
    AUTO(free) char *url = xasprintf("http://%s", access->gateway);
    AUTO(free) char *proxy = xasprintf("http://tower:%s@%s", access->token, access->gateway);
    AUTO(free)
    char *direct = xasprintf("localhost,127.0.0.1,::1," GATEWAY_NAME ",." GATEWAY_NAME "%s%.*s",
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
    struct builder builder = {
        .access = access,
        .gateway_host = {access->gateway, colon - access->gateway},
        .gateway_port = slice_of(colon + 1),
    };

    if (access->gateway[0] == '[') /* no_proxy takes an IPv6 address bare. */
        builder.gateway_host = (struct slice){access->gateway + 1, builder.gateway_host.len - 2};

    add_gateway(&builder);
    add_providers(&builder, config, who);
    for (size_t i = 0; i < builder.variables.count; i++) {
        char *value = builder.variables.entries[i], *name = strsep(&value, "=");

        environment_set(environment, name, value);
    }
    environment_release(&builder.variables);
}
