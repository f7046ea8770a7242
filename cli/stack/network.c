#include "cli/stack/network.h"

#include <stdio.h>

#include "common/base/memory.h"

/* The last number of an address, the same on each network. */
#define HOST "1"
#define GATEWAY "2"
#define PANEL "3"
#define GOVERNOR "4"
#define POSTGRES "5"
#define RUNTIMES "128/25"
#define ANYWHERE NULL

#define GATEWAY_PORT "8470"

static const struct stack_flow {
    enum network network;
    const char *from, *to, *port;
} flows[] = {
    {FRONTNET, GATEWAY, ANYWHERE, "any"},
    {FRONTNET, GATEWAY, ANYWHERE, "53/udp"},
    {FRONTNET, HOST, PANEL, "8472"}, /* Docker relays the published port from the host. */
    {AGENTNET, RUNTIMES, GATEWAY, GATEWAY_PORT},
    {AGENTNET, RUNTIMES, GATEWAY, "53/udp"},
    {DATANET, GATEWAY, GOVERNOR, "8473"},
    {DATANET, PANEL, GOVERNOR, "8473"},
    {DATANET, GOVERNOR, POSTGRES, "5432"},
};

const char *network_bridge(enum network network)
{
    static const char *const names[] = {
        [FRONTNET] = "tower-front", [AGENTNET] = "tower-agent", [DATANET] = "tower-data"};

    return names[network];
}

struct address_text network_prefix(const struct stack_config *stack, enum network network)
{
    uint32_t first = stack->network + ((uint32_t)network << 8);
    struct address_text prefix;

    snprintf(prefix.text, sizeof(prefix.text), "%u.%u.%u", first >> 24, (first >> 16) & 255,
             (first >> 8) & 255);
    return prefix;
}

struct address_text network_gateway(const struct stack_config *stack)
{
    struct address_text address;

    snprintf(address.text, sizeof(address.text), "%.11s." GATEWAY ":" GATEWAY_PORT,
             network_prefix(stack, AGENTNET).text);
    return address;
}

json_t *network_bridge_pin(const struct stack_config *stack, enum network network)
{
    struct address_text prefix = network_prefix(stack, network);
    json_t *admitted = json_array();

    for (const struct stack_flow *flow = flows; flow < flows + ARRAY_LEN(flows); flow++) {
        if (flow->network != network)
            continue;

        AUTO(free) char *to = flow->to ? xasprintf("%s.%s", prefix.text, flow->to) : xstrdup("any");
        json_array_append_new(admitted,
                              json_sprintf("%s.%s,%s,%s", prefix.text, flow->from, to, flow->port));
    }
    return json_pack("{s:s,s:o}", "bridge", network_bridge(network), "flows", admitted);
}
