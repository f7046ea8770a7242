/* What the kernel programs and the agent share. Maps outlive the agent, so a change to any struct
 * here needs a new TOWER_MAPS_VERSION. Ports are in host order, for `bpftool map dump`. */
#pragma once

#include <linux/types.h>

#define TOWER_MAPS_VERSION 1

#define TOWER_MAX_PINS 1024
#define TOWER_MAX_FLOWS 32
#define TOWER_MAX_RANGES 256
#define TOWER_MAX_UNIX_PATHS 8
#define TOWER_UNIX_PATH_SIZE 112

/* The kinds of drop that one pin may describe in one epoch. Further ones are only counted. */
#define TOWER_DROP_QUOTA 64

/* GATEWAY_SOCKET_MARK, and the mark of the agent's probes. */
#define TOWER_GATEWAY_MARK 0x546f7772
#define TOWER_PROBE_MARK 0x546f773f

/* CONFINED_SOCKET_OPTION */
#define TOWER_CONFINED_OPTION 0x546f773f

/* In every network namespace. */
#define LOOPBACK_IFINDEX 1

struct tower_id {
    char text[16];
};

/* IPv4 is held v4-mapped. */
struct tower_ip {
    __u8 bytes[16];
} __attribute__((aligned(8)));

/* "@" stands for the NUL that starts an abstract name. Padded with NULs. */
struct tower_path {
    char text[TOWER_UNIX_PATH_SIZE];
} __attribute__((aligned(8)));

struct tower_peer {
    struct tower_ip address;
    __u16 port;
    __u8 is_gateway; /* Only a socket with the gateway's mark may answer here. */
};

enum tower_loopback {
    TOWER_LOOPBACK_NONE,
    TOWER_LOOPBACK_ONLY_NETNS,
    TOWER_LOOPBACK_EXCEPT_NETNS,
};

/* Zeroed, it allows nothing. The kernel swaps a whole value at once, so an update has no gap. */
struct tower_cgroup_policy {
    struct tower_id pin;
    __u64 netns_cookie;
    enum tower_loopback loopback;
    __u32 any_unix;
    __u32 peer_count;
    __u32 unix_path_count;
    struct tower_peer peers[TOWER_MAX_FLOWS];
    struct tower_path unix_paths[TOWER_MAX_UNIX_PATHS];
};

struct tower_network {
    struct tower_ip address, mask;
};

struct tower_flow {
    struct tower_network from, to;
    __u16 port; /* 0 for any. */
    __u8 protocol;
    __u8 is_gateway;
};

struct tower_interface_policy {
    struct tower_id pin;
    __u32 is_bridge; /* Flows may then start on either side. */
    __u32 has_ipv6;  /* Neighbour discovery is then needed. */
    __u32 flow_count;
    struct tower_flow flows[TOWER_MAX_FLOWS];
};

enum tower_range_kind {
    TOWER_RANGE_REMOTE,
    TOWER_RANGE_LOOPBACK,  /* The host's, by its address. */
    TOWER_RANGE_LOCALHOST, /* The same, by that name. */
};

/* Addresses that a rule or a grant allows. */
struct tower_range {
    struct tower_network network;
    __u16 first_port, last_port;
    enum tower_range_kind kind;
};

/* What a pin sends to the gateway in place of refusing it: these ranges, and the stand-ins. */
struct tower_capture {
    struct tower_ip gateway; /* IPv4. */
    __u16 port;
    __u16 is_sandbox; /* Else it is of containers, which reach the gateway over a link. */
    __u32 turn;       /* Counts the ports that a link has handed out. */
    __u32 range_count;
    struct tower_range ranges[TOWER_MAX_RANGES];
};

enum tower_drop_kind {
    TOWER_DROP_IP,     /* To or from `address`. */
    TOWER_DROP_SOCKET, /* An IP socket of a `protocol` that is never allowed. */
    TOWER_DROP_RAW,    /* A raw socket. */
    TOWER_DROP_FAMILY, /* A socket whose family is in `protocol`. */
    TOWER_DROP_UNIX,   /* To `path`. */
    TOWER_DROP_FRAME,  /* Not IP: `protocol` is the EtherType. */
};

/* A map key, so it has no padding. `address` is the far end, and `port` the one dialled. */
struct tower_drop {
    struct tower_id pin;
    __u32 epoch;
    enum tower_drop_kind kind;
    __u16 protocol, port;
    __u32 inbound;
    struct tower_ip address;
    struct tower_ip source; /* On a bridge. */
    __u32 pid, uid;         /* With pid 0, the hook does not know the process. */
    char comm[16];
    struct tower_path path;
};

struct tower_meter {
    __u64 drops; /* Ever, whether described or not. */
    __u32 epoch, described;
};

/* The agent's one probe in flight: a socket, or with cookie 0 a marked frame. */
struct tower_probe {
    struct tower_id pin;
    __u64 socket_cookie;
    __u32 let_pass; /* It is meant for nftables, which comes later on its way. */
    __u32 hits;
};
