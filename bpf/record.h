/* How every program accounts for a drop.
 *
 * Like drops share one entry of tower_drops, so a flood costs no memory and wakes nobody. The agent
 * starts a new epoch and then takes away the entries of earlier ones. A pin's meter counts all its
 * drops, so the total stays exact past the quota, and when the agent dies holding entries. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "bpf/types.h"

#define HELPER static __always_inline __attribute__((unused))

/* The kernel lends some of the helpers used here only to programs under a compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 256 * TOWER_DROP_QUOTA);
    __type(key, struct tower_drop);
    __type(value, __u64);
} tower_drops SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2 * TOWER_MAX_PINS);
    __type(key, struct tower_id);
    __type(value, struct tower_meter);
} tower_meters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} tower_epoch SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct tower_probe);
} tower_probe SEC(".maps");

HELPER void *only_value(void *array)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(array, &zero);
}

HELPER void describe(struct tower_meter *meter, const struct tower_drop *drop)
{
    __u64 *count = bpf_map_lookup_elem(&tower_drops, drop), zero = 0;

    if (!count) {
        if (meter->epoch != drop->epoch) {
            meter->epoch = drop->epoch;
            meter->described = 0;
        }
        if (meter->described >= TOWER_DROP_QUOTA)
            return;
        __sync_fetch_and_add(&meter->described, 1);
        bpf_map_update_elem(&tower_drops, drop, &zero, BPF_NOEXIST);
        count = bpf_map_lookup_elem(&tower_drops, drop);
    }
    if (count)
        __sync_fetch_and_add(count, 1);
}

HELPER void record(const struct tower_id *pin, struct tower_drop *drop)
{
    struct tower_meter *meter = bpf_map_lookup_elem(&tower_meters, pin);
    __u32 *epoch = only_value(&tower_epoch);

    if (!meter || !epoch)
        return;
    drop->pin = *pin;
    drop->epoch = *epoch;

    /* In this order, whatever the agent finds counted is already described. */
    describe(meter, drop);
    __sync_fetch_and_add(&meter->drops, 1);
}

/* For hooks that run in the system call of the process behind the drop. */
HELPER void record_with_process(const struct tower_id *pin, struct tower_drop *drop)
{
    drop->pid = bpf_get_current_pid_tgid() >> 32;
    drop->uid = (__u32)bpf_get_current_uid_gid();
    bpf_get_current_comm(drop->comm, sizeof(drop->comm));
    record(pin, drop);
}

/* Notes that this pin has met the probe, and gives whether to let it pass. */
HELPER bool probe_meet(struct tower_probe *probe, const struct tower_id *pin)
{
    const __u64 *wanted = (const __u64 *)&probe->pin, *own = (const __u64 *)pin;

    if (wanted[0] == own[0] && wanted[1] == own[1])
        probe->hits++;
    return probe->let_pass;
}
