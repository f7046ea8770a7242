#include "common/config/provider.h"

#include "common/config/config.h"
#include <openssl/sha.h>

#include "common/config/preset.h"
#include "common/config/vault.h"

static int read_upstream_url(struct reader *reader, yaml_node_t *node, void *target)
{
    struct upstream *upstream = target;
    struct url *url = &upstream->url;
    int r = read_url(reader, node, url);

    if (r < 0)
        return r;
    if (url->query.len > 0)
        return reader_fail(reader, node, "url holds a query. Remove it from the \"?\" on.");
    while (slice_ends_with(url->path, SLICE("/")))
        url->path.len--;
    upstream->spelled = reader_printf(reader, "%s://%s%.*s", url->tls ? "https" : "http",
                                      url_authority(url).text, SLICE_ARG(url->path));
    return 0;
}

static int read_ca_file(struct reader *reader, yaml_node_t *node, void *target)
{
    struct slice *pem = target;
    const char *path;
    int r = read_path(reader, node, &path);

    if (r < 0)
        return r;
    r = reader_load(reader, path, pem);
    if (r < 0)
        return reader_fail(reader, node, "cannot read %s: %s. Correct ca_file.", path,
                           strerror(-r));
    if (!strstr(pem->ptr, "-----BEGIN CERTIFICATE-----"))
        return reader_fail(reader, node, "%s holds no PEM certificate. Correct ca_file.", path);
    if (strstr(pem->ptr, "PRIVATE KEY-----"))
        return reader_fail(reader, node, "%s holds a private key. Keep only certificates in it.",
                           path);
    return 0;
}

int read_region_api(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        {"url", read_upstream_url, .required = true},
        KEY("ca_file", read_ca_file, struct upstream, ca_pem),
        KEY("private", read_bool, struct upstream, may_be_private),
        {0},
    };
    struct upstream **upstream = target;

    *upstream = reader_alloc(reader, sizeof(**upstream));

    int r = read_mapping(reader, node, keys, *upstream);
    if (r >= 0 && !(*upstream)->url.tls)
        return reader_fail(reader, reader_find(reader, node, "url"),
                           "url must start with https://: keys never travel bare.");
    return r;
}

/* Many providers may share one long bundle. */
static const char *trust_of(struct reader *reader, struct slice ca_pem)
{
    AUTO(buffer_release) struct buffer text = {0};
    struct hashmap *known = &reader->config->trust_by_pem;
    struct slice place = HASHMAP_KEY(ca_pem.ptr);
    const char *trust = ca_pem.len ? hashmap_get(known, place) : "system";
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (trust)
        return trust;
    SHA256((const uint8_t *)ca_pem.ptr, ca_pem.len, digest);
    hex_encode(&text, BYTES_OF(digest));
    trust = reader_printf(reader, "%s", buffer_string(&text));
    hashmap_put(known, place, (char *)trust);
    return trust;
}

static int read_usage(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const words[] = {
        [USAGE_AUTO] = "auto", [USAGE_EXPECTED] = "expected", [USAGE_NONE] = "none", NULL};
    int r = read_choice(reader, node, words);

    if (r >= 0)
        *(enum provider_usage *)target = r;
    return r;
}

static int read_weight(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;
    char *end;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;

    double weight = strtod(text, &end);
    if (end == text || *end || !(weight >= 0 && weight <= 1))
        return reader_fail(reader, node, "%s is a number from 0 to 1, such as 0.1", reader->key);
    *(unsigned *)target = (unsigned)(weight * 100 + 0.5);
    return 0;
}

/* A stored key is bound to `url` alone, so no file of a user's may send it to a second host. */
static int read_uploads(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("url", read_upstream_url, struct provider, uploads),
        REQUIRED_KEY("calls", read_api_calls, struct provider, upload_calls),
        {0},
    };

    if (!reader->built_in)
        return reader_fail(reader, node,
                           "only a built-in preset may have \"uploads\". Add a second provider for "
                           "that host.");
    return read_mapping(reader, node, keys, target);
}

/* A preset is a provider's settings in a file of their own. It is read first, so that the keys
 * beside `preset` replace what it says, or for the two lists come before it. */
#define SETTINGS                                                                                   \
    KEY("url", read_upstream_url, struct provider, upstream),                                      \
        KEY("ca_file", read_ca_file, struct provider, upstream.ca_pem),                            \
        KEY("private", read_bool, struct provider, upstream.may_be_private),                       \
        KEY("redact", read_bool, struct provider, redact),                                         \
        KEY("inject", read_inject, struct provider, inject),                                       \
        KEY("usage", read_usage, struct provider, usage),                                          \
        KEY("git", read_bool, struct provider, git), KEY("mcp", read_bool, struct provider, mcp),  \
        KEY("api", read_apis, struct provider, apis),                                              \
        KEY("cache_read_weight", read_weight, struct provider, cache_read_percent),                \
        KEY("env", read_variables, struct provider, variables),                                    \
        KEY("socket", read_socket_settings, struct provider, socket),                              \
        KEY("synthetic", read_synthetic, struct provider, synthetic)

static int read_preset_file(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {WHOLE_KEY("version", read_first_version),
                                      SETTINGS,
                                      WHOLE_KEY("uploads", read_uploads),
                                      {0}};

    return read_versioned(reader, node, keys, target);
}

static int read_preset(struct reader *reader, yaml_node_t *node, void *target)
{
    struct provider *provider = target;
    const char *name;
    int r = read_string(reader, node, &name);

    if (r >= 0)
        r = preset_include(reader, node, PRESET_OF_PROVIDER, name, read_preset_file, target);
    provider->preset_url = provider->upstream.spelled;
    return r;
}

static int check_plain_http(struct reader *reader, yaml_node_t *node, struct provider *provider)
{
    yaml_node_t *at = reader_find(reader, node, "url") ?: node;

    if (provider->upstream.url.tls || !provider->inject)
        return 0;
    if (!host_is_loopback(&provider->upstream.url.host))
        return reader_fail(reader, at,
                           "url must start with https://: keys never travel bare. If %s takes no "
                           "key, give it `inject: none`.",
                           provider->name);
    /* A local server that speaks a preset's API seldom wants that preset's key. */
    provider->key_is_optional = !reader_find(reader, node, "inject");
    return 0;
}

int read_provider(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {WHOLE_KEY("preset", read_preset), SETTINGS, {0}};
    struct provider *provider = target;

    provider->redact = true;
    provider->cache_read_percent = 10;
    int r = read_mapping(reader, node, keys, provider);
    if (r < 0)
        return r;
    if (!provider->upstream.spelled)
        return reader_fail(reader, node,
                           "%s lacks the key \"url\". Add it, or a \"preset\" that has one.",
                           provider->name);
    if (provider->mcp && (provider->git || provider->apis.count))
        return reader_fail(reader, node, "%s cannot have \"mcp\" beside \"git\" or an API's preset",
                           provider->name);
    if (provider->mcp)
        provider->usage = USAGE_NONE;
    if (!slice_equal(slice_of(provider->preset_url), slice_of(provider->upstream.spelled)))
        provider->upload_calls.count = 0;
    provider->uploads.ca_pem = provider->upstream.ca_pem;
    provider->uploads.may_be_private = provider->upstream.may_be_private;

    r = check_plain_http(reader, node, provider);
    if (r >= 0 && provider->apis.count == 0)
        r = api_list_default(reader, &provider->apis);
    if (r < 0)
        return r;
    provider->destination =
        json_pack("{s:s,s:s,s:O?}", "url", provider->upstream.spelled, "trust",
                  trust_of(reader, provider->upstream.ca_pem), "inject", provider->inject);
    return 0;
}

void provider_release(struct provider *provider)
{
    json_decref(provider->inject);
    json_decref(provider->destination);
}
