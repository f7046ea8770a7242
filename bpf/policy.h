/* What the programs on a cgroup share. They are loaded once and attached to every pinned cgroup;
 * the kernel hands each attachment the policy of its own cgroup, so nested pins all apply. */
#pragma once

#include "bpf/record.h"

#define REFUSE 0
#define ALLOW 1

/* The kernel's exported headers leave these to the C library. */
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define SOCK_RAW 3

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
    __type(key, __u64);
    __type(value, struct tower_cgroup_policy);
} tower_cgroups SEC(".maps");

HELPER const struct tower_cgroup_policy *cgroup_policy(void)
{
    return bpf_get_local_storage(&tower_cgroups, 0);
}

HELPER bool path_equal(const struct tower_path *a, const struct tower_path *b)
{
    __u64 difference = 0;

    for (__u32 i = 0; i < sizeof(*a) / sizeof(__u64); i++)
        difference |= ((const __u64 *)a)[i] ^ ((const __u64 *)b)[i];
    return difference == 0;
}

/* Reads sun_path as the kernel will: a path ends at its NUL, an abstract name at `len`. Gives
 * false for a relative path, which could pass for an abstract name. */
HELPER bool path_read(struct tower_path *path, const char *sun_path, __u64 len)
{
    char first = 0;

    bpf_probe_read_kernel(&first, 1, sun_path);
    if (first) {
        bpf_probe_read_kernel_str(path->text, len + 1, sun_path);
        return first == '/';
    }
    bpf_probe_read_kernel(path->text, len, sun_path);
    path->text[0] = '@';
    return true;
}

/* The verdict on a socket address in kernel memory. Other families than AF_UNIX pass. */
HELPER int judge_unix(const void *address, __u64 len)
{
    const struct tower_cgroup_policy *policy = cgroup_policy();
    struct tower_drop drop = {.kind = TOWER_DROP_UNIX};
    __u16 family = AF_UNIX;

    if (policy->any_unix)
        return ALLOW;
    if (bpf_probe_read_kernel(&family, sizeof(family), address) == 0 && family != AF_UNIX)
        return ALLOW;

    len -= sizeof(family);
    asm volatile("" : "+r"(len)); /* Keeps the bound below on the register that is passed on. */
    if (len < sizeof(drop.path) && path_read(&drop.path, address + sizeof(family), len))
        for (__u32 i = 0; i < TOWER_MAX_UNIX_PATHS && i < policy->unix_path_count; i++)
            if (path_equal(&policy->unix_paths[i], &drop.path))
                return ALLOW;

    record_with_process(&policy->pin, &drop);
    return REFUSE;
}
