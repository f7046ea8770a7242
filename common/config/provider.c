#include "common/config/provider.h"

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
    if (!url->tls)
        return reader_fail(reader, node, "url must start with https://: keys never travel bare.");
    if (url->query.len > 0)
        return reader_fail(reader, node, "url holds a query. Remove it from the \"?\" on.");
    while (slice_ends_with(url->path, SLICE("/")))
        url->path.len--;
    upstream->spelled =
        reader_printf(reader, "https://%s%.*s", url_authority(url).text, SLICE_ARG(url->path));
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
    return read_mapping(reader, node, keys, *upstream);
}

static json_t *trust_of(struct slice ca_pem)
{
    AUTO(buffer_release) struct buffer text = {0};
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (ca_pem.len == 0)
        return json_string("system");
    SHA256((const uint8_t *)ca_pem.ptr, ca_pem.len, digest);
    hex_encode(&text, (struct slice){(const char *)digest, sizeof(digest)});
    return json_string(buffer_string(&text));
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

/* A preset is a provider's settings in a file of their own. It is read first, so that the keys
 * beside `preset` replace what it says, or for the two lists come before it. */
#define SETTINGS                                                                                   \
    KEY("url", read_upstream_url, struct provider, upstream),                                      \
        KEY("ca_file", read_ca_file, struct provider, upstream.ca_pem),                            \
        KEY("private", read_bool, struct provider, upstream.may_be_private),                       \
        KEY("redact", read_bool, struct provider, redact),                                         \
        KEY("inject", read_inject, struct provider, inject),                                       \
        KEY("usage", read_usage, struct provider, usage),                                          \
        KEY("git", read_bool, struct provider, git),                                               \
        KEY("env", read_variables, struct provider, variables),                                    \
        KEY("synthetic", read_synthetic, struct provider, synthetic)

static int read_preset_file(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {WHOLE_KEY("version", read_first_version), SETTINGS, {0}};

    return read_versioned(reader, node, keys, target);
}

static int read_preset(struct reader *reader, yaml_node_t *node, void *target)
{
    return preset_include(reader, node, read_preset_file, target);
}

int read_provider(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {WHOLE_KEY("preset", read_preset), SETTINGS, {0}};
    struct provider *provider = target;

    provider->redact = true;
    int r = read_mapping(reader, node, keys, provider);
    if (r < 0)
        return r;
    if (!provider->upstream.spelled)
        return reader_fail(reader, node,
                           "%s lacks the key \"url\". Add it, or a \"preset\" that has one.",
                           provider->name);
    provider->destination =
        json_pack("{s:s,s:o,s:O?}", "url", provider->upstream.spelled, "trust",
                  trust_of(provider->upstream.ca_pem), "inject", provider->inject);
    return 0;
}

void provider_release(struct provider *provider)
{
    json_decref(provider->inject);
    json_decref(provider->destination);
}
