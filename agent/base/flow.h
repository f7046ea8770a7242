/* Flows, between text and the form that the kernel matches. */
#pragma once

#include "bpf/types.h"
#include "common/base/buffer.h"
#include "common/net/address.h"

/* "ADDR:PORT": TCP from anywhere to there. */
int flow_parse_peer(const char *text, struct tower_flow *flow, struct error *error);
union socket_address flow_peer(const struct tower_flow *flow);

/* "FROM,TO,PORT[/udp]". */
int flow_parse(const char *text, struct tower_flow *flow, struct error *error);
void flow_format(struct buffer *out, const struct tower_flow *flow);

/* `bits` count in the v4-mapped form. */
struct tower_network network_of(const struct in6_addr *address, size_t bits);

/* AF_INET, AF_INET6, or AF_UNSPEC for one that takes in both. */
int network_family(const struct tower_network *network);
int flow_family(const struct tower_flow *flow);

/* IPv4 is printed as IPv4. */
struct address_text ip_format(const struct tower_ip *ip);
