#include "common/config/stack.h"

#include <arpa/inet.h>

#include "common/base/memory.h"

#define NETWORK_SIZE 1024U

void stack_config_defaults(struct stack_config *stack)
{
    *stack = (struct stack_config){
        .image = "tower/runtime",
        .operator_name = "default",
        .runtime = STACK_RUNC,
        .network = 10U << 24 | 247U << 16, /* Outside the pools that Docker picks from. */
        .panel_port = 8472,
    };
}

static int read_runtime(struct reader *reader, yaml_node_t *node, void *target)
{
    int r = read_choice(reader, node, (const char *const[]){"runc", "runsc", NULL});

    if (r < 0)
        return r;
    *(enum stack_runtime *)target = r;
    return 0;
}

static int read_network(struct reader *reader, yaml_node_t *node, void *target)
{
    struct slice first, length;
    struct in_addr address;
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    slice_cut(slice_of(text), '/', &first, &length);

    AUTO(free) char *dotted = xstrndup(first.ptr, first.len);
    if (!slice_equal(length, SLICE("22")) || inet_pton(AF_INET, dotted, &address) != 1 ||
        ntohl(address.s_addr) % NETWORK_SIZE != 0)
        return reader_fail(reader, node,
                           "network must be an IPv4 /22, whose third number is a multiple of "
                           "four and whose last is 0, such as 10.247.0.0/22");
    *(uint32_t *)target = ntohl(address.s_addr);
    return 0;
}

int read_stack(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("image", read_string, struct stack_config, image),
        KEY("operator", read_string, struct stack_config, operator_name),
        KEY("override", read_path, struct stack_config, override),
        KEY("runtime", read_runtime, struct stack_config, runtime),
        KEY("network", read_network, struct stack_config, network),
        KEY("panel_port", read_port, struct stack_config, panel_port),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}
