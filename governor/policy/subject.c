#include "governor/policy/subject.h"

#include "common/base/memory.h"
#include "common/net/url_path.h"

static void refuse(struct subject *subject, enum refusal refusal, const char *reason)
{
    subject->refusal = refusal;
    subject->reason = reason;
}

static void aim_at(struct subject *subject, enum request_path path, const struct url *url)
{
    subject->request.path = path;
    subject->request.host = slice_of(url->host.name);
    subject->request.port = url->port;
}

static void aim_upstream(struct subject *subject, enum request_path path,
                         const struct upstream *upstream, struct slice target)
{
    struct frame_request *request = &subject->request;
    const char *reason;

    aim_at(subject, path, &upstream->url);
    request->target = target;
    subject->normalised = xmalloc(target.len + 1);
    if (http_path_normalise(target, subject->normalised, &request->normalised, &reason) < 0)
        refuse(subject, REFUSAL_BAD_REQUEST, reason);
    else if (slice_equal_nocase(request->method, SLICE("TRACE")))
        refuse(subject, REFUSAL_BAD_REQUEST, "TRACE is never passed on");
}

static void aim_at_provider(struct subject *subject, const struct provider *provider,
                            struct slice target)
{
    if (!provider) {
        refuse(subject, REFUSAL_UNKNOWN_ROUTE,
               "no provider has that name. Add it under providers.");
        return;
    }
    subject->request.provider = slice_of(provider->name);
    aim_upstream(subject, PATH_PROVIDER, &provider->upstream, target);
}

static void aim_at_gateway(const struct config *config, struct slice path, struct subject *subject)
{
    struct slice below = slice_skip(path, strlen("/proxy/")), name, rest;

    if (slice_starts_with(path, SLICE("/proxy/"))) {
        slice_cut(below, '/', &name, &rest);
        aim_at_provider(subject, config_provider(config, name), slice_skip(below, name.len));
    } else if (!slice_starts_with(path, SLICE("/v1/"))) {
        refuse(subject, REFUSAL_UNKNOWN_ROUTE, "the gateway serves /proxy/NAME/ and /v1/");
    } else if (!config->region_api) {
        refuse(subject, REFUSAL_UNKNOWN_ROUTE, "tower.yaml has no region_api section");
    } else {
        aim_upstream(subject, PATH_REGION, config->region_api, path);
        if (slice_starts_with(subject->request.normalised, SLICE("/v1/vault/")) &&
            slice_ends_with(subject->request.normalised, SLICE("/reveal")))
            refuse(subject, REFUSAL_NOT_IMPLEMENTED, "no call reveals a stored secret");
    }
}

static bool is_gateway(const struct config *config, const struct url *url)
{
    struct in6_addr listening = socket_address_ip(&config->gateway.listen);
    bool same_host = strcmp(url->host.name, "localhost") == 0 ||
                     (url->host.family && IN6_ARE_ADDR_EQUAL(&url->host.address, &listening));

    return !url->tls && (strcmp(url->host.name, "gateway") == 0 ||
                         (same_host && url->port == socket_address_port(&config->gateway.listen)));
}

static bool lies_below(const struct url *url, const struct url *base)
{
    struct slice rest = slice_skip(url->path, base->path.len);

    return strcmp(url->host.name, base->host.name) == 0 &&
           (url->port == base->port || (!url->tls && url->port == 80)) &&
           slice_starts_with(url->path, base->path) && (rest.len == 0 || rest.ptr[0] == '/');
}

/* A client that fetches an https:// URL opens a tunnel. But whoever asks about the URL of one of
 * the operator's own providers means the call that carries its key. */
static const struct provider *provider_at(const struct config *config,
                                          const struct operator_config *who, const struct url *url)
{
    const struct provider *best = NULL;

    for (size_t i = 0; i < config->provider_count; i++) {
        const struct provider *each = &config->providers[i];

        if (lies_below(url, &each->upstream.url) &&
            (!url->tls || operator_has_provider(who, each)) &&
            (!best || each->upstream.url.path.len > best->upstream.url.path.len))
            best = each;
    }
    return best;
}

static void aim_at_url(const struct config *config, const struct operator_config *who,
                       struct subject *subject)
{
    const struct url *url = &subject->url;
    const struct provider *provider = provider_at(config, who, url);
    struct slice host = slice_of(url->host.name), suffix = SLICE(".gateway");

    subject->request.query = url->query;
    if (is_gateway(config, url))
        aim_at_gateway(config, url->path, subject);
    else if (!url->tls && slice_ends_with(host, suffix))
        aim_at_provider(subject, config_provider(config, slice_head(host, host.len - suffix.len)),
                        url->path);
    else if (provider)
        aim_at_provider(subject, provider, slice_skip(url->path, provider->upstream.url.path.len));
    else
        aim_at(subject, PATH_CONNECT, url);
}

int subject_parse(const struct config *config, const struct operator_config *who, const char *text,
                  const char *method, struct subject *subject, struct error *error)
{
    struct url *url = &subject->url;
    struct slice path;

    subject->request.method = slice_of(method);
    if (*text == '/') {
        slice_cut(slice_of(text), '?', &path, &subject->request.query);
        aim_at_gateway(config, path, subject);
    } else if (strstr(text, "://")) {
        if (url_parse(slice_of(text), url, error) < 0)
            return error_set_code(error, EINVAL, "bad_params", "%s", error->message);
        aim_at_url(config, who, subject);
    } else if (host_port_parse(slice_of(text), CONNECT_DEFAULT_PORT, &url->host, &url->port) == 0) {
        aim_at(subject, PATH_CONNECT, url);
    } else {
        return error_set_code(error, EINVAL, "bad_params",
                              "\"%.200s\" is neither HOST:PORT, a URL with its scheme, nor a path "
                              "such as /proxy/NAME/items",
                              text);
    }
    return 0;
}
