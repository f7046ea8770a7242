/* The `gateway` section. */
#pragma once

#include "common/base/clock.h"
#include "common/config/reader.h"
#include "common/net/host_pattern.h"

struct upstream_proxy {
    struct url url;
    const char *credentials_file; /* NULL if the proxy asks for none. */
    struct host_pattern *except;  /* Dialled directly. */
    size_t except_count;
};

struct gateway_config {
    union socket_address listen;
    struct upstream_proxy *upstream_proxy; /* NULL: dial directly. */
    uint64_t workers;                      /* 0: one for each processor. */

    uint64_t governor_timeout;
    uint64_t head_timeout, idle_timeout, connect_timeout, silence_timeout, stop_timeout;
    uint64_t max_connections, max_connections_per_sandbox;
    uint64_t max_held_body;
};

#define GATEWAY_WORKERS_MAX 16
#define GATEWAY_STOP_MAX MINUTE /* Within what systemd waits for a service. */

void gateway_config_defaults(struct gateway_config *gateway);
int read_gateway(struct reader *reader, yaml_node_t *node, void *target);

/* The proxy through which `host` is reached, or NULL. */
const struct upstream_proxy *gateway_proxy_for(const struct gateway_config *gateway,
                                               const struct host *host);

/* The port of each run's own listener. */
uint16_t gateway_port_in_sandbox(const struct gateway_config *gateway);
