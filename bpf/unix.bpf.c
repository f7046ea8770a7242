/* UNIX sockets, on Linux 6.7 and later. libbpf 1.1 has no section names for these hooks, so the
 * agent sets their types. */

#include "bpf/policy.h"

/* struct bpf_sock_addr_kern, which stands behind the context. The context has no field for a UNIX
 * address. Were this layout to change, no path would match and all would be refused. */
struct kernel_context {
    const void *socket;
    const void *address;
    __u64 scratch[2];
    __u32 address_len;
};

HELPER int judge(struct bpf_sock_addr *ctx)
{
    struct kernel_context kernel;

    bpf_probe_read_kernel(&kernel, sizeof(kernel), ctx);
    return judge_unix(kernel.address, kernel.address_len);
}

SEC("cgroup/connect4")
int tower_connect_u(struct bpf_sock_addr *ctx)
{
    return judge(ctx);
}

SEC("cgroup/sendmsg4")
int tower_sendmsg_u(struct bpf_sock_addr *ctx)
{
    return judge(ctx);
}
