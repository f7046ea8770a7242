#include "agent/nft/batch.h"

#include <netinet/in.h>
#include <stdio.h>

#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/object.h>
#include <libnftnl/set.h>
#include <libnftnl/udata.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "common/base/memory.h"

#define MAX_MESSAGE 4096

/* From nftables' datatype.h. With them, `nft list` shows a map's keys as paths. */
#define TYPE_CGROUPV2 46
#define BYTEORDER_HOST_ENDIAN 1

struct own_name table_own_name(const struct nft_table *table, const char *name)
{
    struct own_name own;

    snprintf(own.text, sizeof(own.text), "%s%s%s", name, table->part ? "-" : "", table->part ?: "");
    return own;
}

static void put_own_name(struct nlmsghdr *message, const struct nft_batch *batch, int attribute,
                         const char *name)
{
    mnl_attr_put_strz(message, attribute, table_own_name(&batch->table, name).text);
}

static char *reserve(struct nft_batch *batch)
{
    return memset(buffer_reserve(&batch->messages, MAX_MESSAGE), 0, MAX_MESSAGE);
}

/* The first attribute of every kind of message names the table. */
static struct nlmsghdr *message_begin(struct nft_batch *batch, int type, int flags)
{
    struct nlmsghdr *message =
        nftnl_nlmsg_build_hdr(reserve(batch), type, batch->table.family, flags, 0);

    mnl_attr_put_strz(message, NFTA_TABLE_NAME, batch->table.name);
    return message;
}

static void message_end(struct nft_batch *batch, const struct nlmsghdr *message)
{
    buffer_commit(&batch->messages, MNL_ALIGN(message->nlmsg_len));
}

void batch_begin(struct nft_batch *batch, struct nft_table table)
{
    *batch = (struct nft_batch){.table = table};
    message_end(batch, nftnl_batch_begin(reserve(batch), 0));
}

int batch_commit(struct nft_batch *batch)
{
    struct mnl_socket *socket = batch->table.socket;

    message_end(batch, nftnl_batch_end(reserve(batch), 0));

    struct slice bytes = buffer_slice(&batch->messages);
    int r = mnl_socket_sendto(socket, bytes.ptr, bytes.len) < 0 ? -errno
                                                                : netlink_drain(socket, NULL, NULL);
    buffer_release(&batch->messages);
    return r;
}

/* In the form that `nft list` prints. Tables and rules number their comments alike. */
static void put_comment(struct nlmsghdr *message, int attribute, const char *comment)
{
    struct nftnl_udata_buf *data = allocated(nftnl_udata_buf_alloc(NFT_USERDATA_MAXLEN));
    AUTO(free)
    char *shortened = xstrndup(comment, strnlen(comment, NFTNL_UDATA_COMMENT_MAXLEN - 1));

    nftnl_udata_put_strz(data, NFTNL_UDATA_RULE_COMMENT, shortened);
    mnl_attr_put(message, attribute, nftnl_udata_buf_len(data), nftnl_udata_buf_data(data));
    nftnl_udata_buf_free(data);
}

void batch_add_table(struct nft_batch *batch, const char *comment)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWTABLE, NLM_F_CREATE);

    mnl_attr_put_u32(message, NFTA_TABLE_FLAGS, 0); /* Wakes one that is dormant. */
    put_comment(message, NFTA_TABLE_USERDATA, comment);
    message_end(batch, message);
}

void batch_delete_table(struct nft_batch *batch)
{
    message_end(batch, message_begin(batch, NFT_MSG_DELTABLE, 0));
}

void batch_flush_rules(struct nft_batch *batch, const char *chain)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_DELRULE, 0);

    if (chain)
        put_own_name(message, batch, NFTA_RULE_CHAIN, chain);
    message_end(batch, message);
}

void batch_add_chain(struct nft_batch *batch, const char *name, const struct base_chain *base)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    struct nftnl_chain *chain = allocated(nftnl_chain_alloc());

    put_own_name(message, batch, NFTA_CHAIN_NAME, name);
    if (base) {
        nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "filter");
        nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, base->hook);
        nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, base->priority);
        nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, base->drops ? NF_DROP : NF_ACCEPT);
        if (base->device)
            nftnl_chain_set_str(chain, NFTNL_CHAIN_DEV, base->device);
    }
    nftnl_chain_nlmsg_build_payload(message, chain);
    nftnl_chain_free(chain);
    message_end(batch, message);
}

void batch_delete_chain(struct nft_batch *batch, const char *name)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_DELCHAIN, 0);

    put_own_name(message, batch, NFTA_CHAIN_NAME, name);
    message_end(batch, message);
}

static void put_counter(struct nft_batch *batch, struct nlmsghdr *message, const char *name,
                        uint64_t packets)
{
    struct nftnl_obj *counter = allocated(nftnl_obj_alloc());

    put_own_name(message, batch, NFTA_OBJ_NAME, name);
    nftnl_obj_set_u32(counter, NFTNL_OBJ_TYPE, NFT_OBJECT_COUNTER);
    nftnl_obj_set_u64(counter, NFTNL_OBJ_CTR_PKTS, packets);
    nftnl_obj_nlmsg_build_payload(message, counter);
    nftnl_obj_free(counter);
    message_end(batch, message);
}

void batch_add_counter(struct nft_batch *batch, const char *name, uint64_t packets)
{
    put_counter(batch, message_begin(batch, NFT_MSG_NEWOBJ, NLM_F_CREATE), name, packets);
}

void batch_delete_counter(struct nft_batch *batch, const char *name)
{
    put_counter(batch, message_begin(batch, NFT_MSG_DELOBJ, 0), name, 0);
}

void batch_add_map(struct nft_batch *batch, const char *name)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWSET, NLM_F_CREATE);
    struct nftnl_set *map = allocated(nftnl_set_alloc());
    struct nftnl_udata_buf *data = allocated(nftnl_udata_buf_alloc(NFT_USERDATA_MAXLEN));

    nftnl_udata_put_u32(data, NFTNL_UDATA_SET_KEYBYTEORDER, BYTEORDER_HOST_ENDIAN);
    nftnl_set_set_data(map, NFTNL_SET_USERDATA, nftnl_udata_buf_data(data),
                       nftnl_udata_buf_len(data));
    nftnl_udata_buf_free(data);
    nftnl_set_set_str(map, NFTNL_SET_NAME, name);
    nftnl_set_set_u32(map, NFTNL_SET_ID, 1); /* Required, and never used. */
    nftnl_set_set_u32(map, NFTNL_SET_FLAGS, NFT_SET_MAP);
    nftnl_set_set_u32(map, NFTNL_SET_KEY_TYPE, TYPE_CGROUPV2);
    nftnl_set_set_u32(map, NFTNL_SET_KEY_LEN, sizeof(uint64_t));
    nftnl_set_set_u32(map, NFTNL_SET_DATA_TYPE, NFT_DATA_VERDICT);
    /* With a size, the kernel picks its fastest hash table. */
    nftnl_set_set_u32(map, NFTNL_SET_DESC_SIZE, 2 * TOWER_MAX_PINS);
    nftnl_set_nlmsg_build_payload(message, map);
    nftnl_set_free(map);
    message_end(batch, message);
}

void element_put(struct nlmsghdr *message, const char *map, uint64_t cgroup, const char *chain)
{
    struct nftnl_set *set = allocated(nftnl_set_alloc());
    struct nftnl_set_elem *element = allocated(nftnl_set_elem_alloc());

    nftnl_set_set_str(set, NFTNL_SET_NAME, map);
    nftnl_set_elem_set(element, NFTNL_SET_ELEM_KEY, &cgroup, sizeof(cgroup));
    if (chain) {
        nftnl_set_elem_set_u32(element, NFTNL_SET_ELEM_VERDICT, NFT_JUMP);
        nftnl_set_elem_set_str(element, NFTNL_SET_ELEM_CHAIN, chain);
    }
    nftnl_set_elem_add(set, element);
    nftnl_set_elems_nlmsg_build_payload(message, set);
    nftnl_set_free(set);
}

void batch_add_element(struct nft_batch *batch, const char *map, uint64_t cgroup, const char *chain)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWSETELEM, NLM_F_CREATE);

    element_put(message, map, cgroup, table_own_name(&batch->table, chain).text);
    message_end(batch, message);
}

void batch_delete_element(struct nft_batch *batch, const char *map, uint64_t cgroup)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_DELSETELEM, 0);

    element_put(message, map, cgroup, NULL);
    message_end(batch, message);
}

void rule_begin(struct nft_batch *batch, const char *chain, const char *comment)
{
    batch->rule = allocated(nftnl_rule_alloc());
    batch->comment = comment;
    nftnl_rule_set_str(batch->rule, NFTNL_RULE_CHAIN, table_own_name(&batch->table, chain).text);
}

void rule_end(struct nft_batch *batch)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);

    nftnl_rule_nlmsg_build_payload(message, batch->rule);
    if (batch->comment)
        put_comment(message, NFTA_RULE_USERDATA, batch->comment);
    nftnl_rule_free(TAKE_PTR(batch->rule));
    message_end(batch, message);
}
