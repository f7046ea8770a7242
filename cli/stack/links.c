#include "cli/stack/links.h"

#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>

#include "common/memory.h"

DEFINE_AUTO(struct mnl_socket *, mnl_socket_close)

struct link {
    char name[IF_NAMESIZE];
    unsigned index, peer, flags;
    bool is_veth, peer_is_elsewhere;
};

struct link_list {
    struct link *items;
    size_t count;
};

static void auto_link_list_release(struct link_list *list)
{
    free(list->items);
}

static int read_link_info(const struct nlattr *attribute, void *data)
{
    if (mnl_attr_get_type(attribute) == IFLA_INFO_KIND)
        ((struct link *)data)->is_veth = strcmp(mnl_attr_get_str(attribute), "veth") == 0;
    return MNL_CB_OK;
}

static int read_attribute(const struct nlattr *attribute, void *data)
{
    struct link *link = data;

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
    struct link *link = ARRAY_PUSH(list->items, list->count);

    link->index = info->ifi_index;
    link->flags = info->ifi_flags;
    return mnl_attr_parse(message, sizeof(*info), read_attribute, link);
}

static int list_links_here(struct link_list *list)
{
    AUTO(mnl_socket_close) struct mnl_socket *route = mnl_socket_open(NETLINK_ROUTE);
    _Alignas(struct nlmsghdr) char bytes[32768];
    struct nlmsghdr *request = mnl_nlmsg_put_header(bytes);
    int r;

    request->nlmsg_type = RTM_GETLINK;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    mnl_nlmsg_put_extra_header(request, sizeof(struct ifinfomsg));
    if (!route || mnl_socket_sendto(route, request, request->nlmsg_len) < 0)
        return -errno;
    do {
        ssize_t len = mnl_socket_recvfrom(route, bytes, sizeof(bytes));

        r = len < 0 ? MNL_CB_ERROR : mnl_cb_run(bytes, len, 0, 0, read_link, list);
    } while (r == MNL_CB_OK);
    return r == MNL_CB_STOP ? 0 : -errno;
}

static int list_links_of(pid_t pid, struct link_list *list)
{
    AUTO(free) char *path = xasprintf("/proc/%d/ns/net", pid);
    AUTO(close) int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    AUTO(close) int theirs = open(path, O_RDONLY | O_CLOEXEC);

    if (home < 0 || theirs < 0 || setns(theirs, CLONE_NEWNET) < 0)
        return -errno;

    int r = list_links_here(list);
    return setns(home, CLONE_NEWNET) < 0 ? -errno : r;
}

/* Indexes repeat between namespaces, so the two ends must name each other. */
static const struct link *other_end(const struct link *link, const struct link_list *host)
{
    for (const struct link *end = host->items; end < host->items + host->count; end++)
        if (link->is_veth && link->peer_is_elsewhere && end->is_veth && end->peer_is_elsewhere &&
            end->index == link->peer && end->peer == link->index)
            return end;
    return NULL;
}

int links_find_host_ends(pid_t pid, json_t *names, struct error *error)
{
    AUTO(link_list_release) struct link_list inside = {0}, host = {0};
    int r = list_links_of(pid, &inside);

    if (r == 0)
        r = list_links_here(&host);
    if (r < 0)
        return error_set(error, -r, "cannot list the container's network links: %m");

    for (const struct link *link = inside.items; link < inside.items + inside.count; link++) {
        const struct link *end = other_end(link, &host);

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
