#include "agent/host/netfilter.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdio.h>

#include <libnftnl/common.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "agent/base/digest.h"

/* Groups are shared by the whole namespace. People number theirs from 0. */
#define FIRST_LOG_GROUP 0x8000
#define LOG_GROUPS 0x4000
#define LOG_GROUP_TRIES 256

static const struct nlattr *attribute_of(const struct nlmsghdr *message, int type)
{
    return netlink_attribute(message, sizeof(struct nfgenmsg), type);
}

static int bind_log_group(struct netfilter *netfilter)
{
    struct nfulnl_msg_config_cmd bind = {NFULNL_CFG_CMD_BIND};
    union netlink_message message = {0};

    mnl_nlmsg_put_header(&message)->nlmsg_type = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG;

    struct nfgenmsg *header = mnl_nlmsg_put_extra_header(&message.header, sizeof(*header));
    header->res_id = htons(netfilter->log_group);
    mnl_attr_put(&message.header, NFULA_CFG_CMD, sizeof(bind), &bind);
    return netlink_request(netfilter->log, &message.header, NULL, NULL);
}

static int open_log(struct netfilter *netfilter, const char *instance)
{
    int r = netlink_open(NETLINK_NETFILTER, 0, &netfilter->log);

    if (r < 0)
        return r;
    netfilter->log_group =
        FIRST_LOG_GROUP + digest_add(DIGEST_START, instance, strlen(instance)) % LOG_GROUPS;

    /* A group that another socket holds is -EPERM. */
    for (int i = 0; (r = bind_log_group(netfilter)) == -EPERM && i < LOG_GROUP_TRIES; i++)
        netfilter->log_group++;
    return r;
}

int netfilter_open(struct netfilter *netfilter, const char *instance, struct error *error)
{
    uint32_t generation;
    int r = netlink_open(NETLINK_NETFILTER, 0, &netfilter->rules);

    snprintf(netfilter->prefix, sizeof(netfilter->prefix), "tower-%s-", instance);
    if (r == 0)
        r = netfilter_generation(netfilter, &generation);
    if (r < 0)
        return error_set(error, -r,
                         "nftables is unavailable: %m. It takes root and the kernel module "
                         "nf_tables; see `tower doctor`.");

    r = open_log(netfilter, instance);
    if (r < 0)
        return error_set(
            error, -r, "nftables cannot log drops: %m. It takes the kernel module nfnetlink_log.");
    return 0;
}

void netfilter_close(struct netfilter *netfilter)
{
    auto_mnl_socket_close(&netfilter->rules);
    auto_mnl_socket_close(&netfilter->log);
    netfilter->rules = netfilter->log = NULL;
}

static void read_generation(const struct nlmsghdr *reply, void *generation)
{
    const struct nlattr *id = attribute_of(reply, NFTA_GEN_ID);

    if (id)
        *(uint32_t *)generation = ntohl(mnl_attr_get_u32(id));
}

int netfilter_generation(const struct netfilter *netfilter, uint32_t *generation)
{
    union netlink_message message;

    *generation = 0;
    nftnl_nlmsg_build_hdr(message.bytes, NFT_MSG_GETGEN, AF_UNSPEC, 0, 0);
    return netlink_request(netfilter->rules, &message.header, read_generation, generation);
}

struct log_reading {
    const struct netfilter *netfilter;
    void (*take)(const struct logged_packet *packet, void *context);
    void *context;
};

static void read_logged(const struct nlmsghdr *message, void *context)
{
    const struct log_reading *reading = context;
    const struct nfgenmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *prefix = attribute_of(message, NFULA_PREFIX);
    const struct nlattr *facts = attribute_of(message, NFULA_PACKET_HDR);
    const struct nlattr *payload = attribute_of(message, NFULA_PAYLOAD);
    const struct nlattr *uid = attribute_of(message, NFULA_UID);
    size_t prefix_len = strlen(reading->netfilter->prefix);

    if (!prefix || !facts || !payload ||
        strncmp(mnl_attr_get_str(prefix), reading->netfilter->prefix, prefix_len) != 0)
        return;

    const struct nfulnl_msg_packet_hdr *met = mnl_attr_get_payload(facts);
    struct logged_packet packet = {
        .bytes = {mnl_attr_get_payload(payload), mnl_attr_get_payload_len(payload)},
        .has_uid = uid != NULL,
        .uid = uid ? ntohl(mnl_attr_get_u32(uid)) : 0};

    snprintf(packet.pin.text, sizeof(packet.pin.text), "%s", mnl_attr_get_str(prefix) + prefix_len);
    if (header->nfgen_family == NFPROTO_NETDEV) {
        packet.ethertype = ntohs(met->hw_protocol);
        packet.inbound = met->hook == NF_NETDEV_EGRESS;
        packet.bytes = slice_skip(packet.bytes, packet.inbound ? ETHER_HDR_LEN : 0);
    } else {
        packet.ethertype = header->nfgen_family == NFPROTO_IPV4 ? ETHERTYPE_IP : ETHERTYPE_IPV6;
        packet.inbound = met->hook == NF_INET_LOCAL_IN;
    }
    reading->take(&packet, reading->context);
}

/* What overflowed the socket is in the counters all the same. */
void netfilter_take_log(const struct netfilter *netfilter,
                        void (*take)(const struct logged_packet *packet, void *context),
                        void *context)
{
    netlink_drain(netfilter->log, read_logged, &(struct log_reading){netfilter, take, context});
}
