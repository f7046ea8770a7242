#include "common/config/gateway.h"

void gateway_config_defaults(struct gateway_config *gateway)
{
    *gateway = (struct gateway_config){
        .listen.v4 = {AF_INET, htons(8470), {htonl(INADDR_LOOPBACK)}},
        .governor_timeout = 2 * SECOND,
        .head_timeout = 30 * SECOND,
        .idle_timeout = 5 * MINUTE,
        .connect_timeout = 15 * SECOND,
        .silence_timeout = HOUR,
        .stop_timeout = 20 * SECOND,
        .max_connections = 32768,
        .max_connections_per_sandbox = 4096,
        .max_held_body = 16 * 1024 * 1024,
    };
}

static int read_workers(struct reader *reader, yaml_node_t *node, void *target)
{
    int status = read_count(reader, node, target);

    if (status == 0 && *(uint64_t *)target > GATEWAY_WORKERS_MAX)
        return reader_fail(reader, node, "workers can be at most %d", GATEWAY_WORKERS_MAX);
    return status;
}

static int read_stop_timeout(struct reader *reader, yaml_node_t *node, void *target)
{
    int status = read_duration(reader, node, target);

    if (status == 0 && *(uint64_t *)target > GATEWAY_STOP_MAX)
        return reader_fail(reader, node, "stop_timeout can be at most 1m");
    return status;
}

static int read_proxy_url(struct reader *reader, yaml_node_t *node, void *target)
{
    const struct url *url = target;
    const char *text;
    int status = read_string(reader, node, &text);

    if (status == 0 && strchr(text, '@'))
        return reader_fail(reader, node,
                           "put the proxy's USER:PASSWORD in a file, and name it: "
                           "upstream_proxy: {url: http://HOST:PORT, credentials_file: FILE}");
    if (status < 0 || (status = read_url(reader, node, target)) < 0)
        return status;
    if (url->tls || url->path.len > 1 || url->query.len)
        return reader_fail(reader, node,
                           "the upstream proxy's URL must be http://HOST:PORT; TLS to providers "
                           "runs inside its tunnels");
    return 0;
}

static int read_exception(struct reader *reader, yaml_node_t *node, void *target)
{
    struct error error;
    const char *text;
    uint16_t port;
    int status = read_string(reader, node, &text);

    if (status < 0)
        return status;
    if (host_pattern_parse(text, target, &port, &error) < 0)
        return reader_fail(reader, node, "%s", error.message);
    return port ? reader_fail(reader, node, "an exception covers all ports; leave the port out")
                : 0;
}

static int read_exceptions(struct reader *reader, yaml_node_t *node, void *target)
{
    struct upstream_proxy *proxy = target;

    return read_list(reader, node, read_exception, sizeof(*proxy->except), &proxy->except,
                     &proxy->except_count);
}

static int read_proxy(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("url", read_proxy_url, struct upstream_proxy, url),
        KEY("credentials_file", read_path, struct upstream_proxy, credentials_file),
        WHOLE_KEY("except", read_exceptions),
        {0},
    };
    struct upstream_proxy *proxy = reader_alloc(reader, sizeof(*proxy));

    *(struct upstream_proxy **)target = proxy;
    reader_warn(reader, node,
                "the upstream proxy resolves names, so keeping them off private and link-local "
                "addresses is its job, not the gateway's");
    if (node->type == YAML_SCALAR_NODE)
        return read_proxy_url(reader, node, &proxy->url);
    return read_mapping(reader, node, keys, proxy);
}

int read_gateway(struct reader *reader, yaml_node_t *node, void *target)
{
#define SETTING(name, read) KEY(#name, read, struct gateway_config, name)
    static const struct key keys[] = {
        SETTING(listen, read_address),
        SETTING(upstream_proxy, read_proxy),
        SETTING(workers, read_workers),
        SETTING(governor_timeout, read_duration),
        SETTING(head_timeout, read_duration),
        SETTING(idle_timeout, read_duration),
        SETTING(connect_timeout, read_duration),
        SETTING(silence_timeout, read_duration),
        SETTING(max_connections, read_count),
        SETTING(max_connections_per_sandbox, read_count),
        SETTING(max_held_body, read_size),
        SETTING(stop_timeout, read_stop_timeout),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static bool covers(const struct host_pattern *pattern, const struct host *host)
{
    struct slice name = slice_of(host->name), listed = slice_of(pattern->host.name);
    struct in6_addr range = address_mask(host->address, pattern->prefix);

    if (pattern->kind == PATTERN_RANGE)
        return host->family != AF_UNSPEC && IN6_ARE_ADDR_EQUAL(&range, &pattern->host.address);
    if (pattern->kind == PATTERN_NAME)
        return slice_equal(name, listed);
    return name.len > listed.len && slice_ends_with(name, listed) &&
           name.ptr[name.len - listed.len - 1] == '.';
}

const struct upstream_proxy *gateway_proxy_for(const struct gateway_config *gateway,
                                               const struct host *host)
{
    const struct upstream_proxy *proxy = gateway->upstream_proxy;

    for (size_t i = 0; proxy && i < proxy->except_count; i++)
        if (covers(&proxy->except[i], host))
            return NULL;
    return proxy;
}

uint16_t gateway_port_in_sandbox(const struct gateway_config *gateway)
{
    uint16_t port = socket_address_port(&gateway->listen);

    return port >= IPPORT_RESERVED ? port : 8470;
}
