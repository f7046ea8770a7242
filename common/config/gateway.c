#include "common/config/gateway.h"

#include "common/clock.h"

void gateway_config_defaults(struct gateway_config *gateway)
{
    gateway->listen.v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(8470), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    gateway->governor_timeout = 2 * SECOND;
}

int read_gateway(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("listen", read_address, struct gateway_config, listen),
        KEY("governor_timeout", read_duration, struct gateway_config, governor_timeout),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}
