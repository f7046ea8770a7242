/* A probe meets BPF before nftables. It is sent twice, and the second time BPF lets it pass. */

#include "agent/walls/probe.h"

#include <bpf/bpf.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "agent/host/cgroup.h"
#include "agent/host/interface.h"
#include "agent/host/netns.h"
#include "agent/nft/wall.h"
#include "agent/pin/sandbox.h"
#include "common/base/clock.h"

#define DISCARD_PORT 9
#define DOCUMENTATION_ADDRESS 0xc0000201 /* 192.0.2.1, RFC 5737 */

/* How far the root of a cgroup namespace may lie below that of the hierarchy. */
#define MAX_HIDDEN_LEVELS 16

/* An injected frame may wait for a softirq. */
#define FRAME_PATIENCE_MS 1000

struct probe {
    const struct programs *programs;
    struct pin *pin;
    int socket; /* -1 for an interface. */
    struct tower_probe kernel;
};

static union socket_address nowhere(void)
{
    return (union socket_address){
        .v4 = {AF_INET, htons(DISCARD_PORT), {htonl(DOCUMENTATION_ADDRESS)}}};
}

/* Bound to loopback, it needs no route, and goes nowhere even if both walls fail. */
static int open_socket(struct probe *probe)
{
    const struct sandbox *sandbox = probe->pin->sandbox;
    AUTO(netns_leave) int home = sandbox ? netns_enter(sandbox->netns) : -1;
    socklen_t len = sizeof(probe->kernel.socket_cookie);
    uint32_t mark = TOWER_PROBE_MARK;

    if (sandbox && home < 0)
        return home;
    probe->socket = cgroup_socket(probe->pin->cgroup_fd, !sandbox, AF_INET, SOCK_DGRAM);
    if (probe->socket < 0)
        return probe->socket;
    if (setsockopt(probe->socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")) < 0 ||
        setsockopt(probe->socket, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) < 0 ||
        getsockopt(probe->socket, SOL_SOCKET, SO_COOKIE, &probe->kernel.socket_cookie, &len) < 0)
        return -errno;
    return 0;
}

/* RFC 1071. The sum is the same in either byte order. */
static uint16_t checksum(const struct iphdr *header)
{
    uint16_t words[sizeof(*header) / 2];
    uint32_t sum = 0;

    memcpy(words, header, sizeof(words));
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        sum += words[i];
    sum = (sum & 0xffff) + (sum >> 16);
    return ~(sum + (sum >> 16));
}

/* A broadcast from no address, which any interface accepts. */
static void inject_frame(const struct probe *probe)
{
    struct iphdr ip = {.version = IPVERSION,
                       .ihl = sizeof(ip) / 4,
                       .tot_len = htons(sizeof(ip) + sizeof(struct udphdr)),
                       .ttl = 1,
                       .protocol = IPPROTO_UDP,
                       .daddr = INADDR_BROADCAST};
    ip.check = checksum(&ip);

    struct __attribute__((packed)) {
        struct ether_header ether;
        struct iphdr ip;
        struct udphdr udp;
    } frame = {{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, {0x02}, htons(ETHERTYPE_IP)},
               ip,
               {.dest = htons(DISCARD_PORT), .len = htons(sizeof(struct udphdr))}};
    struct __sk_buff context;

    memset(&context, 0, sizeof(context));
    context.mark = TOWER_PROBE_MARK;
    context.cb[0] = probe->pin->raised.target;

    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = &frame, .data_size_in = sizeof(frame),
                .ctx_in = &context, .ctx_size_in = sizeof(context));
    bpf_prog_test_run_opts(probe->programs->of[HOOK_INJECT].fd, &run);
}

static void announce(const struct probe *probe, const struct tower_probe *kernel)
{
    bpf_map_update_elem(probe->programs->maps[MAP_PROBE], &(uint32_t){0}, kernel, BPF_ANY);
}

static uint64_t hits(const struct probe *probe, enum layer layer)
{
    struct tower_probe kernel = {0};
    uint64_t packets = 0;

    if (layer == LAYER_NFT)
        return nft_wall_count(probe->pin, COUNTER_PROBES, &packets) == 0 ? packets : 0;
    bpf_map_lookup_elem(probe->programs->maps[MAP_PROBE], &(uint32_t){0}, &kernel);
    return kernel.hits;
}

static bool is_stopped_by(struct probe *probe, enum layer layer)
{
    union socket_address target = nowhere();

    probe->kernel.let_pass = layer == LAYER_NFT;
    announce(probe, &probe->kernel);

    uint64_t before = hits(probe, layer);
    if (probe->socket >= 0)
        return sendto(probe->socket, "", 0, 0, &target.any, sizeof(target.v4)) < 0 &&
               errno == EPERM && hits(probe, layer) > before;

    inject_frame(probe);
    for (int waited = 0; waited < FRAME_PATIENCE_MS && hits(probe, layer) == before; waited++)
        usleep(MSEC);
    return hits(probe, layer) > before;
}

/* A rule with the wrong level loads and matches nothing. Some kernels count levels from the root
 * of the hierarchy, which a cgroup namespace hides. The wall is down for each wrong guess, so a
 * level that has once stopped a probe is kept. */
static bool find_cgroup_level(struct probe *probe)
{
    struct pin *pin = probe->pin;
    unsigned first = pin->raised.cgroup_level, depth = cgroup_depth(pin->cgroup_fd);
    struct error ignored;

    if (pin->spec.kind != PIN_CGROUP || pin->level_proven)
        return false;
    for (unsigned i = 0; i < depth + MAX_HIDDEN_LEVELS; i++) {
        pin->raised.cgroup_level = 1 + (depth + i) % (depth + MAX_HIDDEN_LEVELS);
        if (nft_wall_raise(pin, false, &ignored) == 0 && is_stopped_by(probe, LAYER_NFT))
            return true;
    }
    pin->raised.cgroup_level = first;
    nft_wall_raise(pin, false, &ignored);
    return false;
}

static int prove(struct probe *probe, struct error *error)
{
    bool *broken = probe->pin->broken;

    broken[LAYER_BPF] = !is_stopped_by(probe, LAYER_BPF);
    broken[LAYER_NFT] = !is_stopped_by(probe, LAYER_NFT) && !find_cgroup_level(probe);
    probe->pin->level_proven |= !broken[LAYER_NFT];
    if (broken[LAYER_BPF])
        return error_set(error, EIO,
                         "the BPF programs are attached, but did not stop the probe. `bpftool net` "
                         "and `bpftool cgroup tree` show what else is attached.");
    if (broken[LAYER_NFT])
        return error_set(error, EIO,
                         "the nftables rules are loaded, but did not stop the probe. Check that "
                         "`lo` is up, and that no earlier firewall or other instance drops it.");
    return 0;
}

static int prepare(struct probe *probe)
{
    struct interface found;

    if (spec_is_on_cgroup(&probe->pin->spec))
        return open_socket(probe);

    int r = interface_find(probe->pin->spec.target, &found);
    return r == 0 && !found.up ? -EHOSTDOWN : r;
}

int probe_walls(const struct programs *programs, struct pin *pin, struct error *error)
{
    struct probe probe = {programs, pin, .socket = -1, .kernel = {.pin = pin->id}};
    int r = prepare(&probe);

    pin->broken[LAYER_BPF] = pin->broken[LAYER_NFT] = r < 0 && r != -EHOSTDOWN;
    if (r == 0)
        r = prove(&probe, error);
    else if (r != -EHOSTDOWN)
        r = error_set(error, -r, "cannot send a probe from behind the walls: %m");
    announce(&probe, &(struct tower_probe){0});
    auto_close(&probe.socket);
    return r;
}

/* Connecting a UDP socket looks for a route and sends nothing. */
int probe_topology(struct error *error)
{
    AUTO(close) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    union socket_address target = nowhere();

    if (fd < 0 || connect(fd, &target.any, sizeof(target.v4)) == 0 || errno != ENETUNREACH)
        return error_set(error, EIO, "the new network namespace is not shown to lack a route out");
    return 0;
}
