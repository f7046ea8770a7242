/* What only security hooks see, where the kernel runs the BPF security module: sockets of other
 * families than IP, and UNIX sockets before Linux 6.7. Each context is the hook's arguments. */

#include "bpf/policy.h"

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
