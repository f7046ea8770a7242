/* What the kernel programs, the agent and the gateway agree on, so that a program that knows
 * nothing of proxies gets through. docs/capture.md tells the whole of it.
 *
 *   lookup   the gateway answers with a stand-in address, and remembers whose it is
 *   connect  BPF sends the connection to the gateway, with a note of where it was going
 *   accept   the gateway reads the note, and goes on as for a CONNECT */
#pragma once

#include <linux/types.h>

/* In a sandbox. Both are closed to its user, so they take nothing from the user's servers. */
#define CAPTURE_PORT 847
#define RESOLVER_PORT 53

/* A run's UNIX socket is relayed to its listener from this address, 127.0.4.43. */
#define SOCKET_RELAY_ADDRESS 0x7f00042b

/* Stand-ins lie in 240.0.0.0/8, which is reserved (RFC 1112), and for IPv6 behind this /96. */
#define STAND_IN_NET 240
#define STAND_IN_PREFIX_0 0xfd746f77
#define STAND_IN_PREFIX_1 0x65720000

/* In a sandbox the gateway asks for the note with getsockopt(). From a container it comes in the
 * SYN, as an IP option of the kind that is kept for experiments (RFC 4727 section 2.5.1). */
#define CAPTURE_SOCKET_OPTION 0x546f7763
#define CAPTURE_IP_OPTION 30

/* As long as an IP header's options can be. */
struct capture_note {
    __u8 option, option_len;
    __u16 port;
    __u32 pid : 31;            /* 0 where the kernel does not know the process. */
    __u32 names_localhost : 1; /* The rule has that name, and not the address. */
    __u32 address[4];          /* IPv4 is v4-mapped. */
    char comm[16];
};

/* What a sandbox's listener comes with, in the order of the descriptors. */
enum sandbox_door {
    DOOR_LISTENER,
    DOOR_CAPTURE,   /* Listens on CAPTURE_PORT. */
    DOOR_RESOLVER,  /* UDP. */
    DOOR_STAND_INS, /* An empty file in memory, in which they outlast the gateway. */
    DOOR_COUNT,
};
