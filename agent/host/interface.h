/* Network interfaces of the calling thread's namespace. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

struct interface {
    unsigned index;
    bool up;
    bool is_port; /* A veth or a tap: something with a workload at its other end. */
    bool is_bridge;
    bool filters_ports; /* A bridge that shows what it forwards to the IP firewall. */
};

/* -ENODEV if there is none of that name. */
int interface_find(const char *name, struct interface *found);

int interface_bring_up(unsigned index);
int interface_add_address(unsigned index, const struct in6_addr *address); /* With no route. */
int interface_filter_ports(unsigned bridge_index);

/* Whether this host answers at the address. IPv4 is v4-mapped. */
bool interface_has_address(const struct in6_addr *address);
