#include "gateway/request/route.h"

#include <openssl/evp.h>

#include "common/base/cursor.h"

#define PROVIDER_PREFIX SLICE("/proxy/")
#define REGION_PREFIX SLICE("/v1/")
#define GATEWAY_SUFFIX SLICE(".gateway")

static void refuse(struct routing *routing, enum refusal refusal, const char *reason)
{
    if (routing->refusal)
        return;
    routing->refusal = refusal;
    routing->reason = reason;
}

/* OpenSSL 3 looks the algorithm up under a lock each time, unless it is handed a fetched one. */
static void hash_token(struct routing *routing)
{
    static EVP_MD *_Atomic sha256;

    if (!sha256)
        sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    if (routing->token.len && EVP_Digest(routing->token.ptr, routing->token.len,
                                         (unsigned char *)routing->token_hash, NULL, sha256, NULL))
        routing->asked.token_hash = (struct slice){routing->token_hash, TOKEN_HASH_LEN};
}

bool route_finds_token_in(const struct routing *routing, struct slice text)
{
    struct slice token = routing->token;

    return token.len && text.len >= token.len && memmem(text.ptr, text.len, token.ptr, token.len);
}

static void remove_token_from_query(struct routing *routing)
{
    AUTO(buffer_release) struct buffer without_key = {0};
    struct slice rest = routing->asked.query = routing->target.query, parameter;

    if (!rest.len || !memmem(rest.ptr, rest.len, TOKEN_PREFIX, strlen(TOKEN_PREFIX)))
        return;
    token_strip_query(&without_key, rest);
    for (rest = slice_skip(buffer_slice(&without_key), 1); rest.len;) {
        slice_cut(rest, '&', &parameter, &rest);
        if (!route_finds_token_in(routing, parameter))
            buffer_printf(&routing->query, "&%.*s", SLICE_ARG(parameter));
    }
    routing->asked.query = slice_skip(buffer_slice(&routing->query), 1);
}

static bool is_segment_byte(uint8_t byte)
{
    return byte != '/';
}

/* Generous on purpose: servers differ on case, and on what may follow a segment's name. */
static bool reveals_a_secret(struct slice normalised)
{
    struct slice rest = slice_skip(normalised, REGION_PREFIX.len), segment;

    slice_cut(rest, '/', &segment, &rest);
    if (!slice_starts_with_nocase(segment, SLICE("vault")))
        return false;
    while (rest.len) {
        struct slice suffix;

        slice_cut(rest, '/', &segment, &rest);
        slice_cut(segment, ';', &segment, &suffix);
        slice_cut(segment, '.', &segment, &suffix);
        if (slice_equal_nocase(http_trim(segment), SLICE("reveal")))
            return true;
    }
    return false;
}

/* Unlike a header or a parameter, it cannot be left out. The row gets what comes before it. */
static void refuse_token_in_path(struct routing *routing)
{
    struct frame_request *asked = &routing->asked;
    size_t offset = token_offset_in(asked->normalised);

    if (offset == asked->normalised.len)
        return;
    asked->target = asked->normalised = slice_head(asked->normalised, offset);
    refuse(routing, REFUSAL_BAD_REQUEST,
           "the path holds a runtime token, where it is never accepted; send it in a header");
}

/* An SDK that puts its key in the path has put the token there, before the call's own path. */
static size_t take_token_from_path(struct routing *routing, struct slice format, struct slice path)
{
    const char *place = format.len ? strstr(format.ptr, SECRET_PLACEHOLDER) : NULL;
    struct cursor in = cursor_of(path);

    if (!place || !cursor_accept(&in, slice_head(format, place - format.ptr)))
        return 0;

    struct slice token = token_in_text(in.rest);

    if (!token.len || !cursor_accept(&in, token) ||
        !cursor_accept(&in, slice_of(place + strlen(SECRET_PLACEHOLDER))) ||
        (in.rest.len && in.rest.ptr[0] != '/'))
        return 0;
    routing->token = token;
    return path.len - in.rest.len;
}

/* The first `prefix_len` bytes of the path stand for the upstream's URL. */
static void take_route(struct routing *routing, const struct route *route, size_t prefix_len)
{
    struct frame_request *asked = &routing->asked;
    const char *reason;

    prefix_len += take_token_from_path(routing, route->key_path,
                                       slice_skip(routing->target.path, prefix_len));
    if (route->uploads && api_calls_find(&route->provider->upload_calls, asked->method,
                                         slice_skip(routing->target.path, prefix_len)))
        route = route->uploads;
    routing->route = route;
    routing->prefix = slice_head(routing->target.path, prefix_len);
    routing->path = slice_skip(routing->target.path, prefix_len);

    asked->path = route->provider ? PATH_PROVIDER : PATH_REGION;
    asked->provider = slice_of(route->provider ? route->provider->name : "");
    asked->target = asked->normalised = routing->path.len ? routing->path : SLICE("/");
    if (route->upstream) {
        asked->host = slice_of(route->upstream->url.host.name);
        asked->port = route->upstream->url.port;
    }

    /* Most paths are normal already, and need no storage. */
    char small[256];
    char *storage = asked->target.len <= sizeof(small)
                        ? small
                        : buffer_reserve(&routing->normalised, asked->target.len);

    if (http_path_normalise(asked->target, storage, &asked->normalised, &reason) < 0) {
        asked->normalised = asked->target;
        refuse(routing, REFUSAL_BAD_REQUEST, reason);
    } else if (asked->normalised.ptr == small) {
        buffer_append(&routing->normalised, asked->normalised);
        asked->normalised = buffer_slice(&routing->normalised);
    }
    refuse_token_in_path(routing);
    if (slice_equal(asked->method, SLICE("TRACE")))
        refuse(routing, REFUSAL_CAPABILITY_DENIED, "TRACE would echo the credential");
}

static void take_provider(struct routing *routing, const struct snapshot *snapshot,
                          struct slice name, size_t prefix_len)
{
    const struct route *route = snapshot_provider(snapshot, name);

    if (route) {
        take_route(routing, route, prefix_len);
        return;
    }
    routing->asked.path = PATH_PROVIDER;
    routing->asked.provider = slice_head(slice_head(name, token_offset_in(name)), 64);
    refuse(routing, REFUSAL_UNKNOWN_ROUTE, "no provider of that name is in the configuration");
}

/* Host names have no case, and a provider's name may. */
static struct slice provider_named_by(const struct config *config, struct slice host)
{
    struct slice name = slice_head(host, host.len - GATEWAY_SUFFIX.len);

    if (config_provider(config, name))
        return name;
    for (size_t i = 0; i < config->provider_count; i++)
        if (slice_equal_nocase(slice_of(config->providers[i].name), name))
            return slice_of(config->providers[i].name);
    return name;
}

static void take_region(struct routing *routing, const struct snapshot *snapshot)
{
    take_route(routing, &snapshot->region, 0);
    if (reveals_a_secret(routing->asked.normalised))
        refuse(routing, REFUSAL_NOT_IMPLEMENTED, "a stored secret is never revealed to a runtime");
    if (!snapshot->region.upstream)
        refuse(routing, REFUSAL_UNKNOWN_ROUTE,
               "/v1/ leads to the region API, and none is configured; a provider is at "
               "/proxy/NAME/");
}

static void take_host(struct routing *routing)
{
    routing->path = routing->target.path;
    routing->asked.path = PATH_CONNECT;
    routing->asked.host = slice_of(routing->target.host.name);
    routing->asked.port = routing->target.port;
    routing->asked.target = routing->asked.normalised = routing->path;
}

static void route_by_path(struct routing *routing, const struct snapshot *snapshot)
{
    struct cursor path = cursor_of(routing->target.path);

    if (cursor_accept(&path, PROVIDER_PREFIX)) {
        struct slice name = cursor_span(&path, is_segment_byte);

        take_provider(routing, snapshot, name, PROVIDER_PREFIX.len + name.len);
    } else if (cursor_accept(&path, REGION_PREFIX)) {
        take_region(routing, snapshot);
    } else {
        refuse(routing, REFUSAL_UNKNOWN_ROUTE,
               "the gateway serves /proxy/NAME/, /v1/ and CONNECT, and nothing else");
    }
}

/* A client that ignores no_proxy sends the gateway's own URL in absolute form. */
static bool names_the_gateway(const struct http_target *target, int client_fd)
{
    union socket_address local = {0};
    socklen_t len = sizeof(local);

    if (strcmp(target->host.name, "gateway") == 0)
        return true;
    if (getsockname(client_fd, &local.any, &len) < 0 || socket_address_port(&local) != target->port)
        return false;

    struct in6_addr ip = socket_address_ip(&local);

    return strcmp(target->host.name, "localhost") == 0 ||
           (target->host.family != AF_UNSPEC && IN6_ARE_ADDR_EQUAL(&ip, &target->host.address));
}

static bool serves(const struct url *url, const struct http_target *target)
{
    struct slice below = slice_skip(target->path, url->path.len);

    return strcmp(url->host.name, target->host.name) == 0 &&
           (target->port == url->port || target->port == HTTP_PORT) &&
           slice_starts_with(target->path, url->path) && (!below.len || below.ptr[0] == '/');
}

/* The longer base path wins, then the provider's own port, and then that the operator may call it.
 */
static size_t closeness(const struct route *route, const struct http_target *target,
                        const struct operator_config *who)
{
    const struct url *url = &route->upstream->url;

    if (!serves(url, target))
        return 0;

    bool is_own_port = url->port == target->port ||
                       (url->port == CONNECT_DEFAULT_PORT && target->port == HTTP_PORT);

    return 1 + 4 * url->path.len + (is_own_port ? 2 : 0) +
           (who && operator_has_provider(who, route->provider));
}

static void route_by_url(struct routing *routing, const struct snapshot *snapshot,
                         const struct route_context *context)
{
    const struct operator_config *who =
        config_operator(snapshot->config, slice_of(context->operator_name));
    const struct route *best = NULL;
    size_t best_closeness = 0;

    for (size_t i = 0; i < snapshot->config->provider_count; i++) {
        size_t each = closeness(&snapshot->providers[i], &routing->target, who);

        if (each > best_closeness) {
            best = &snapshot->providers[i];
            best_closeness = each;
        }
    }
    if (best) {
        take_route(routing, best, best->upstream->url.path.len);
        return;
    }
    routing->adds_tls = context->means_https;
    if (routing->adds_tls && routing->target.port == HTTP_PORT)
        routing->target.port = CONNECT_DEFAULT_PORT;
    take_host(routing);
}

bool route_stays_on(const struct http_target *target, const struct host *site)
{
    return target->form != TARGET_AUTHORITY && host_is_same(&target->host, site);
}

static void take_site(struct routing *routing, const struct route_context *context)
{
    if (!route_stays_on(&routing->target, context->site))
        refuse(routing, REFUSAL_SNI_MISMATCH, "Host names another site than the connection's");
    routing->target.host = *context->site;
    routing->target.port = context->site_port;
    take_host(routing);
}

static void choose_route(struct routing *routing, const struct snapshot *snapshot,
                         const struct route_context *context)
{
    const struct http_target *target = &routing->target;
    struct slice host = slice_of(target->host.name);

    if (context->site)
        take_site(routing, context);
    else if (target->form == TARGET_AUTHORITY)
        take_host(routing);
    else if (slice_ends_with(host, GATEWAY_SUFFIX))
        take_provider(routing, snapshot, provider_named_by(snapshot->config, host), 0);
    else if ((target->form == TARGET_ORIGIN && !context->means_https) ||
             names_the_gateway(target, context->client_fd))
        route_by_path(routing, snapshot);
    else
        route_by_url(routing, snapshot, context);
}

static struct slice find_token(struct routing *routing, const struct http_head *head)
{
    const struct route *route = routing->route;
    struct slice usual = token_find(head, routing->target.query, routing->token_storage), own;

    if (!route || slice_starts_with(usual, SLICE(TOKEN_PREFIX)))
        return usual;
    own = token_in_named_header(head, route->key_header);
    if (!own.len)
        own = token_in_named_parameter(routing->target.query, route->key_parameter);
    return own.len ? own : usual;
}

void route_request(struct routing *routing, const struct http_head *head,
                   const struct snapshot *snapshot, const struct route_context *context)
{
    const char *reason;

    routing->asked.method = head->method;
    if (http_target_parse(head, &routing->target, &reason) < 0) {
        routing->target = (struct http_target){0};
        refuse(routing, REFUSAL_BAD_REQUEST, reason);
    } else {
        choose_route(routing, snapshot, context);
    }
    if (!routing->token.len)
        routing->token = find_token(routing, head);
    /* Such a credential is for the host, or is what a client makes up for a proxy. */
    if ((context->is_identified || context->site) && routing->asked.path == PATH_CONNECT &&
        !slice_starts_with(routing->token, SLICE(TOKEN_PREFIX)))
        routing->token = SLICE("");
    hash_token(routing);
    remove_token_from_query(routing);
}

void route_release(struct routing *routing)
{
    buffer_release(&routing->normalised);
    buffer_release(&routing->query);
}
