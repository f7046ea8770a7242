#include "agent/host/interface.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>

#include <linux/if_link.h>
#include <linux/rtnetlink.h>

#include "agent/host/netlink.h"
#include "common/net/address.h"

static struct ifinfomsg *begin(union netlink_message *message, int type, unsigned index)
{
    memset(message, 0, sizeof(*message));
    mnl_nlmsg_put_header(message)->nlmsg_type = type;

    struct ifinfomsg *link = mnl_nlmsg_put_extra_header(&message->header, sizeof(*link));
    link->ifi_index = (int)index;
    return link;
}

static int send_request(union netlink_message *message, netlink_reader *each, void *context)
{
    AUTO(mnl_socket_close) struct mnl_socket *socket = NULL;
    int r = netlink_open(NETLINK_ROUTE, 0, &socket);

    return r < 0 ? r : netlink_request(socket, &message->header, each, context);
}

static bool is_on(const struct nlattr *settings, int type)
{
    const struct nlattr *setting = netlink_nested(settings, type);

    return setting && mnl_attr_get_u8(setting);
}

static void read_interface(const struct nlmsghdr *reply, void *context)
{
    const struct ifinfomsg *link = mnl_nlmsg_get_payload(reply);
    const struct nlattr *info = netlink_attribute(reply, sizeof(*link), IFLA_LINKINFO);
    const struct nlattr *kind = netlink_nested(info, IFLA_INFO_KIND);
    const struct nlattr *settings = netlink_nested(info, IFLA_INFO_DATA);
    const char *name = kind && link->ifi_type == ARPHRD_ETHER ? mnl_attr_get_str(kind) : "";
    struct interface *found = context;

    found->index = link->ifi_index;
    found->up = link->ifi_flags & IFF_UP;
    found->is_port = strcmp(name, "veth") == 0 || strcmp(name, "tun") == 0;
    found->is_bridge = strcmp(name, "bridge") == 0;
    found->filters_ports = found->is_bridge && is_on(settings, IFLA_BR_NF_CALL_IPTABLES) &&
                           is_on(settings, IFLA_BR_NF_CALL_IP6TABLES);
}

int interface_find(const char *name, struct interface *found)
{
    union netlink_message message;

    *found = (struct interface){0};
    begin(&message, RTM_GETLINK, 0);
    mnl_attr_put_strz(&message.header, IFLA_IFNAME, name);
    mnl_attr_put_u32(&message.header, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    return send_request(&message, read_interface, found);
}

int interface_bring_up(unsigned index)
{
    union netlink_message message;
    struct ifinfomsg *link = begin(&message, RTM_NEWLINK, index);

    link->ifi_flags = link->ifi_change = IFF_UP;
    return send_request(&message, NULL, NULL);
}

int interface_add_address(unsigned index, const struct in6_addr *address)
{
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(address);
    size_t len = is_v4 ? sizeof(struct in_addr) : sizeof(*address);
    union netlink_message message = {0};

    mnl_nlmsg_put_header(&message)->nlmsg_type = RTM_NEWADDR;
    *(struct ifaddrmsg *)mnl_nlmsg_put_extra_header(&message.header, sizeof(struct ifaddrmsg)) =
        (struct ifaddrmsg){is_v4 ? AF_INET : AF_INET6, 8 * len, 0, RT_SCOPE_HOST, index};
    mnl_attr_put(&message.header, IFA_LOCAL, len, address->s6_addr + sizeof(*address) - len);
    mnl_attr_put_u32(&message.header, IFA_FLAGS, IFA_F_NODAD | IFA_F_NOPREFIXROUTE);
    return send_request(&message, NULL, NULL);
}

int interface_filter_ports(unsigned bridge_index)
{
    union netlink_message message;

    begin(&message, RTM_NEWLINK, bridge_index);

    struct nlattr *info = mnl_attr_nest_start(&message.header, IFLA_LINKINFO);
    mnl_attr_put_strz(&message.header, IFLA_INFO_KIND, "bridge");

    struct nlattr *settings = mnl_attr_nest_start(&message.header, IFLA_INFO_DATA);
    mnl_attr_put_u8(&message.header, IFLA_BR_NF_CALL_IPTABLES, 1);
    mnl_attr_put_u8(&message.header, IFLA_BR_NF_CALL_IP6TABLES, 1);
    mnl_attr_nest_end(&message.header, settings);
    mnl_attr_nest_end(&message.header, info);
    return send_request(&message, NULL, NULL);
}

bool interface_has_address(const struct in6_addr *address)
{
    struct ifaddrs *all = NULL;
    bool found = IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET;

    /* Not knowing counts as yes: the caller then guards the address. */
    if (found || getifaddrs(&all) < 0)
        return true;
    for (const struct ifaddrs *each = all; each && !found; each = each->ifa_next) {
        const union socket_address *own = (const union socket_address *)each->ifa_addr;

        if (own && (own->any.sa_family == AF_INET || own->any.sa_family == AF_INET6)) {
            struct in6_addr ip = socket_address_ip(own);

            found = IN6_ARE_ADDR_EQUAL(&ip, address);
        }
    }
    freeifaddrs(all);
    return found;
}
