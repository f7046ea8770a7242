#include "cli/stack/links.h"

#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>

#include "common/base/memory.h"

#define REQUEST_MAX 128

DEFINE_AUTO(struct mnl_socket *, mnl_socket_close)

struct container_link {
    char name[IF_NAMESIZE];
    unsigned index, peer, flags;
    bool is_veth, peer_is_elsewhere;
};

struct link_list {
    struct container_link *items;
    size_t count;
};

static void auto_link_list_release(struct link_list *list)
{
    free(list->items);
}

static int read_link_info(const struct nlattr *attribute, void *data)
{
    if (mnl_attr_get_type(attribute) == IFLA_INFO_KIND)
        ((struct container_link *)data)->is_veth = strcmp(mnl_attr_get_str(attribute), "veth") == 0;
    return MNL_CB_OK;
}

static int read_attribute(const struct nlattr *attribute, void *data)
{
    struct container_link *link = data;

    switch (mnl_attr_get_type(attribute)) {
    case IFLA_IFNAME:
        snprintf(link->name, sizeof(link->name), "%s", mnl_attr_get_str(attribute));
        break;
    case IFLA_LINK:
        link->peer = mnl_attr_get_u32(attribute);
        break;
    case IFLA_LINK_NETNSID:
        link->peer_is_elsewhere = true;
        break;
    case IFLA_LINKINFO:
        return mnl_attr_parse_nested(attribute, read_link_info, link);
    }
    return MNL_CB_OK;
}

static int read_link(const struct nlmsghdr *message, void *data)
{
    const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
    struct link_list *list = data;
    struct container_link *link = ARRAY_PUSH(list->items, list->count);

    link->index = info->ifi_index;
    link->flags = info->ifi_flags;
    return mnl_attr_parse(message, sizeof(*info), read_attribute, link);
}

static int send_request(const struct nlmsghdr *request, mnl_cb_t each, void *data)
{
    AUTO(mnl_socket_close) struct mnl_socket *route = mnl_socket_open(NETLINK_ROUTE);
    _Alignas(struct nlmsghdr) char bytes[32768];
    int r;

    if (!route || mnl_socket_sendto(route, request, request->nlmsg_len) < 0)
        return -errno;
    do {
        ssize_t len = mnl_socket_recvfrom(route, bytes, sizeof(bytes));

        r = len < 0 ? MNL_CB_ERROR : mnl_cb_run(bytes, len, 0, 0, each, data);
    } while (r == MNL_CB_OK);
    return r == MNL_CB_STOP ? 0 : -errno;
}

static int list_links_here(void *list)
{
    _Alignas(struct nlmsghdr) char bytes[REQUEST_MAX];
    struct nlmsghdr *request = mnl_nlmsg_put_header(bytes);

    request->nlmsg_type = RTM_GETLINK;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    mnl_nlmsg_put_extra_header(request, sizeof(struct ifinfomsg));
    return send_request(request, read_link, list);
}

static int in_network_of(pid_t pid, int (*work)(void *data), void *data)
{
    AUTO(free) char *path = xasprintf("/proc/%d/ns/net", pid);
    AUTO(close) int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    AUTO(close) int theirs = open(path, O_RDONLY | O_CLOEXEC);

    if (home < 0 || theirs < 0 || setns(theirs, CLONE_NEWNET) < 0)
        return -errno;

    int r = work(data);
    return setns(home, CLONE_NEWNET) < 0 ? -errno : r;
}

/* Indexes repeat between namespaces, so the two ends must name each other. */
static const struct container_link *other_end(const struct container_link *link,
                                              const struct link_list *host)
{
    for (const struct container_link *end = host->items; end < host->items + host->count; end++)
        if (link->is_veth && link->peer_is_elsewhere && end->is_veth && end->peer_is_elsewhere &&
            end->index == link->peer && end->peer == link->index)
            return end;
    return NULL;
}

int links_find_host_ends(pid_t pid, json_t *names, struct error *error)
{
    AUTO(link_list_release) struct link_list inside = {0}, host = {0};
    int r = in_network_of(pid, list_links_here, &inside);

    if (r == 0)
        r = list_links_here(&host);
    if (r < 0)
        return error_set(error, -r, "cannot list the container's network links: %m");

    for (const struct container_link *link = inside.items; link < inside.items + inside.count;
         link++) {
        const struct container_link *end = other_end(link, &host);

        /* Tunnel modules put a device that is down in every namespace. Without CAP_NET_ADMIN it
         * stays down. */
        if (end)
            json_array_append_new(names, json_string(end->name));
        else if ((link->flags & IFF_UP) && !(link->flags & IFF_LOOPBACK))
            return error_set(error, ENOTSUP,
                             "the container's link %s is not a veth to this host, so it cannot "
                             "be pinned. Attach the container to bridge networks only.",
                             link->name);
    }
    return 0;
}

/* With no gateway it removes the default route. */
static int change_default_route(const struct in_addr *gateway)
{
    _Alignas(struct nlmsghdr) char bytes[REQUEST_MAX];
    struct nlmsghdr *request = mnl_nlmsg_put_header(bytes);

    request->nlmsg_type = gateway ? RTM_NEWROUTE : RTM_DELROUTE;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | (gateway ? NLM_F_CREATE : 0);
    *(struct rtmsg *)mnl_nlmsg_put_extra_header(request, sizeof(struct rtmsg)) =
        (struct rtmsg){AF_INET, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST};
    if (gateway) {
        mnl_attr_put_u32(request, RTA_GATEWAY, gateway->s_addr);
        mnl_attr_put_u32(request, RTA_PRIORITY, 1); /* Docker may add one of its own, with 0. */
    }
    return send_request(request, NULL, NULL);
}

/* Takes the gateway's address, and leaves the container's own. Connecting UDP sends nothing. */
static int route_here(void *data)
{
    union socket_address *address = data;
    AUTO(close) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    change_default_route(NULL); /* gVisor takes only one. */

    int r = change_default_route(&address->v4.sin_addr);
    if (r == 0 && (fd < 0 || connect(fd, &address->any, sizeof(address->v4)) < 0 ||
                   getsockname(fd, &address->any, &(socklen_t){sizeof(address->v4)}) < 0))
        return -errno;
    return r;
}

int links_route_to_gateway(pid_t pid, const char *gateway, struct host *own, struct error *error)
{
    union socket_address address;
    int r = socket_address_parse(gateway, &address, error);

    if (r < 0)
        return r;
    r = in_network_of(pid, route_here, &address);
    if (r < 0)
        return error_set(error, -r, "cannot give the container a route to the gateway: %m");

    struct in6_addr ip = socket_address_ip(&address);
    *own = host_of_address(&ip);
    return 0;
}
