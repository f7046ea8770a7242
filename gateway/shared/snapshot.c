#include "gateway/shared/snapshot.h"

#include <openssl/x509_vfy.h>
#include <pthread.h>

#include "common/base/memory.h"
#include "common/keys/keyfile.h"
#include "gateway/io/tls.h"

static pthread_mutex_t publishing = PTHREAD_MUTEX_INITIALIZER;
static struct snapshot *_Atomic published;
static __thread struct snapshot *seen;
static uint64_t last_serial;

static bool inject_says(const struct provider *provider, const char *key, const char *value)
{
    return slice_equal(slice_of(json_string_value(json_object_get(provider->inject, key))),
                       slice_of(value));
}

static void describe_injection(struct route *route, const struct provider *provider)
{
    AUTO(json_decref)
    json_t *params =
        json_pack("{s:s, s:O?}", "ref", provider->name, "destination", provider->destination);

    route->provider = provider;
    route->use_params = json_dumps(params, JSON_COMPACT | JSON_EMBED);
    route->signs = inject_says(provider, "type", "sigv4");
    route->is_object_store = route->signs && inject_says(provider, "service", "s3");
    route->exchanges =
        inject_says(provider, "type", "oauth2") || inject_says(provider, "type", "github_app");
    route->key_header = slice_of(json_text_at(provider->inject, "header"));
    route->key_parameter = slice_of(json_text_at(provider->inject, "query"));
    route->key_path = slice_of(json_text_at(provider->inject, "path"));
}

static void gather_needs(struct snapshot *snapshot, const struct profile *profile)
{
    bool holds_hosts = false;

    for (size_t i = 0; i < profile->connect_count; i++)
        holds_hosts |= profile->connect[i].rule.approve;
    for (size_t i = 0; i < profile->provider_count; i++) {
        const struct provider_rule *rule = &profile->providers[i];
        struct reading_needs *needs =
            &snapshot->providers[rule->provider - snapshot->config->providers].needs;

        needs->forms |= rule->methods.count > 0;
        needs->pushes |= rule->git;
        needs->holds |= (rule->rule.approve && (rule_names_wants(rule) || rule->methods.count)) ||
                        (holds_hosts && rule->provider->apis.items[0]->request);
    }
}

/* Routes that name one file have the same text, at one address, and share what is parsed of it. */
static int route_init(struct route *route, const struct upstream *upstream, struct hashmap *roots,
                      struct error *error)
{
    route->upstream = upstream;
    route->serial = ++last_serial;
    route->authority = xstrdup(url_authority(&upstream->url).text);
    if (!upstream->ca_pem.len)
        return 0;

    struct slice text_address = HASHMAP_KEY(upstream->ca_pem.ptr);

    if ((route->roots = hashmap_get(roots, text_address))) {
        X509_STORE_up_ref(route->roots);
    } else if (tls_roots_parse(upstream->ca_pem, &route->roots, error) < 0) {
        error_prefix(error, "%s", upstream->spelled);
        return -EINVAL;
    }
    hashmap_put(roots, text_address, route->roots);
    return 0;
}

static int provider_route_init(struct route *route, const struct provider *provider,
                               struct hashmap *roots, struct error *error)
{
    describe_injection(route, provider);
    if (!provider->upload_calls.count)
        return route_init(route, &provider->upstream, roots, error);

    route->uploads = NEW(struct route);
    route->uploads->needs = route->needs;
    describe_injection(route->uploads, provider);
    return route_init(route, &provider->upstream, roots, error)
               ?: route_init(route->uploads, &provider->uploads, roots, error);
}

static void release_route(struct route *route)
{
    X509_STORE_free(route->roots);
    free(route->authority);
    free(route->use_params);
}

static const char *credentials_file(const struct snapshot *snapshot)
{
    const struct upstream_proxy *proxy = snapshot->config->gateway.upstream_proxy;

    return proxy ? proxy->credentials_file : NULL;
}

static int load_proxy_credentials(struct snapshot *snapshot, const struct snapshot *previous,
                                  struct error *error)
{
    const char *path = credentials_file(snapshot);

    if (!path)
        return 0;
    if (previous && !slice_equal(slice_of(path), slice_of(credentials_file(previous))))
        return error_set(error, EPERM,
                         "the gateway reads %s only as it starts, while it is root; run `tower "
                         "down` and `tower up`",
                         path);
    if (previous) {
        snapshot->proxy_credentials = secret_copy(secret_slice(previous->proxy_credentials));
        return 0;
    }

    int status = keyfile_read(path, &snapshot->proxy_credentials, error);

    if (status == 0 && !strchr((const char *)snapshot->proxy_credentials->bytes, ':'))
        return error_set(error, EINVAL, "%s must hold USER:PASSWORD for the upstream proxy", path);
    return status;
}

int snapshot_new(struct config *config, const struct snapshot *previous, struct snapshot **made,
                 struct error *error)
{
    AUTO(snapshot_unref) struct snapshot *snapshot = NEW(struct snapshot);
    struct hashmap roots = {0};
    int status = 0;

    snapshot->references = 1;
    snapshot->serial = ++last_serial;
    snapshot->config = config;
    snapshot->providers = xcalloc(config->provider_count + 1, sizeof(struct route));
    snapshot->own[OWN_GATEWAY] = config->gateway.listen;
    snapshot->own[OWN_METRICS] = config->metrics_listen;
    snapshot->own[OWN_GOVERNOR] = config->governor.listen;

    for (size_t i = 0; i < config->profile_count; i++)
        gather_needs(snapshot, &config->profiles[i]);
    for (size_t i = 0; i < config->provider_count && status == 0; i++)
        status = provider_route_init(&snapshot->providers[i], &config->providers[i], &roots, error);
    if (status == 0 && config->region_api)
        status = route_init(&snapshot->region, config->region_api, &roots, error);
    hashmap_clear(&roots, NULL);
    if (status == 0)
        status = load_proxy_credentials(snapshot, previous, error);
    if (status == 0)
        *made = TAKE_PTR(snapshot);
    return status;
}

const struct route *snapshot_provider(const struct snapshot *snapshot, struct slice name)
{
    const struct provider *provider = config_provider(snapshot->config, name);

    return provider ? &snapshot->providers[provider - snapshot->config->providers] : NULL;
}

void snapshot_publish(struct snapshot *snapshot)
{
    pthread_mutex_lock(&publishing);
    snapshot = atomic_exchange(&published, snapshot);
    pthread_mutex_unlock(&publishing);
    snapshot_unref(snapshot);
}

struct snapshot *snapshot_current(void)
{
    if (seen != published) {
        snapshot_leave_thread();
        pthread_mutex_lock(&publishing);
        seen = snapshot_ref(published);
        pthread_mutex_unlock(&publishing);
    }
    return seen;
}

void snapshot_leave_thread(void)
{
    snapshot_unref(TAKE_PTR(seen));
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->references)
        return;
    for (size_t i = 0; i < snapshot->config->provider_count; i++) {
        AUTO(free) struct route *uploads = snapshot->providers[i].uploads;

        release_route(&snapshot->providers[i]);
        if (uploads)
            release_route(uploads);
    }
    release_route(&snapshot->region);
    free(snapshot->providers);
    secret_free(snapshot->proxy_credentials);
    config_free(snapshot->config);
    free(snapshot);
}
