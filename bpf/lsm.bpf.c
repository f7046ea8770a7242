/* What only security hooks see, where the kernel runs the BPF security module: sockets of other
 * families than IP, UNIX sockets before Linux 6.7, and whose a UNIX socket is. Each context is the
 * hook's arguments. */

#include "bpf/policy.h"

#include <bpf/bpf_core_read.h>

/* The members that are read here. libbpf finds their offsets in the running kernel's types. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sock {
    struct {
        struct {
            const void *net;
        } skc_net;
    } __sk_common; /* NOLINT: the kernel's name. */
};

struct socket {
    const struct sock *sk;
};

struct unix_address {
    int len;
    struct {
        __u16 sun_family;
    } name[];
};

struct unix_sock {
    const struct unix_address *addr;
};
#pragma clang attribute pop

/* The start of the kernel's struct msghdr. The verifier checks each load against the real one. */
struct message {
    const void *address;
    int address_len;
};

SEC("lsm_cgroup/socket_create")
int tower_family(const __u64 *arguments)
{
    int family = (int)arguments[0], by_kernel = (int)arguments[3];

    if (by_kernel || family == AF_UNIX || family == AF_INET || family == AF_INET6 ||
        family == AF_NETLINK)
        return ALLOW;

    struct tower_drop drop = {.kind = TOWER_DROP_FAMILY, .protocol = family};

    record_with_process(&cgroup_policy()->pin, &drop);
    return REFUSE;
}

SEC("lsm_cgroup/socket_connect")
int tower_connect_l(const __u64 *arguments)
{
    return judge_unix((const void *)arguments[1], (__u32)arguments[2]);
}

SEC("lsm_cgroup/socket_sendmsg")
int tower_sendmsg_l(const __u64 *arguments)
{
    const struct message *message = (const struct message *)arguments[1];

    if (!message->address || !message->address_len)
        return ALLOW;
    return judge_unix(message->address, (__u32)message->address_len);
}

/* A sandbox may reach the UNIX sockets of its own network namespace. Those of the host can appear
 * in a shared folder at any time, under any name. */
HELPER int judge_peer(const struct sock *own, const struct sock *other)
{
    const struct tower_cgroup_policy *policy = cgroup_policy();

    /* The cgroup above all sandboxes has these hooks too, and no policy. */
    if (policy->loopback != TOWER_LOOPBACK_ONLY_NETNS ||
        own->__sk_common.skc_net.net == other->__sk_common.skc_net.net)
        return ALLOW;

    const struct unix_address *bound = BPF_CORE_READ((const struct unix_sock *)other, addr);
    struct tower_drop drop = {.kind = TOWER_DROP_UNIX};
    __u64 len = BPF_CORE_READ(bound, len) - sizeof(__u16);

    asm volatile("" : "+r"(len)); /* As in judge_unix(). */
    if (len < sizeof(drop.path))
        path_read(&drop.path, (const char *)&bound->name + sizeof(__u16), len);
    record_with_process(&policy->pin, &drop);
    return REFUSE;
}

SEC("lsm_cgroup/unix_stream_connect")
int tower_stream_l(const __u64 *arguments)
{
    return judge_peer((const struct sock *)arguments[0], (const struct sock *)arguments[1]);
}

SEC("lsm_cgroup/unix_may_send")
int tower_dgram_l(const __u64 *arguments)
{
    const struct sock *own = ((const struct socket *)arguments[0])->sk;
    const struct sock *other = ((const struct socket *)arguments[1])->sk;

    /* Both are always there, but Linux 6.12's verifier wants that checked. */
    if (!own)
        return REFUSE;
    barrier_var(other);
    return other ? judge_peer(own, other) : REFUSE;
}
