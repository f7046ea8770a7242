/* Which connections are captured. Capture is no part of a wall: it changes a destination into the
 * gateway's, and the walls then judge that. The gateway gives the verdict. */
#pragma once

#include "bpf/packet.h"
#include "common/wire/capture.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, TOWER_MAX_PINS);
    __type(key, struct tower_id);
    __type(value, struct tower_capture);
} tower_captures SEC(".maps");

/* On the socket that dialled. */
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct capture_note);
} tower_notes SEC(".maps");

HELPER bool is_stand_in(const struct tower_ip *ip)
{
    const __be32 *words = (const __be32 *)ip;

    return ip->bytes[12] == STAND_IN_NET &&
           (ip_is_v4(ip) || (words[0] == bpf_htonl(STAND_IN_PREFIX_0) &&
                             words[1] == bpf_htonl(STAND_IN_PREFIX_1) && words[2] == 0));
}

/* Global, so that it is verified once and not for every turn of the loop that calls it. */
__noinline int range_holds(const struct tower_range *range, const struct tower_ip *ip, __u32 port,
                           bool is_loopback)
{
    return range && ip && is_loopback == (range->kind != TOWER_RANGE_REMOTE) &&
           port >= range->first_port && port <= range->last_port && !outside(&range->network, ip);
}

HELPER const struct tower_range *find_range(const struct tower_capture *capture,
                                            const struct tower_ip *ip, __u16 port, bool is_loopback)
{
    for (__u32 i = 0; i < TOWER_MAX_RANGES && i < capture->range_count; i++)
        if (range_holds(&capture->ranges[i], ip, port, is_loopback))
            return &capture->ranges[i];
    return NULL;
}

HELPER void note_start(struct capture_note *note, const struct tower_ip *address, __u16 port)
{
    *note = (struct capture_note){CAPTURE_IP_OPTION, sizeof(*note), port};
    __builtin_memcpy(note->address, address, sizeof(note->address));
}
