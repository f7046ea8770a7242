#include "agent/nft/batch.h"

#include <netinet/in.h>

#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/object.h>
#include <libnftnl/table.h>
#include <libnftnl/udata.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "common/memory.h"

#define MAX_MESSAGE 4096

static char *reserve(struct batch *batch)
{
    return memset(buffer_reserve(&batch->messages, MAX_MESSAGE), 0, MAX_MESSAGE);
}

static struct nlmsghdr *message_begin(struct batch *batch, int type, int flags)
{
    return nftnl_nlmsg_build_hdr(reserve(batch), type, batch->table.family, flags, 0);
}

static void message_end(struct batch *batch, const struct nlmsghdr *message)
{
    buffer_commit(&batch->messages, MNL_ALIGN(message->nlmsg_len));
}

void batch_begin(struct batch *batch, struct table_name table)
{
    *batch = (struct batch){.table = table};
    message_end(batch, nftnl_batch_begin(reserve(batch), 0));
}

int batch_commit(struct batch *batch, struct mnl_socket *socket)
{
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

void batch_add_table(struct batch *batch, const char *comment)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL);

    mnl_attr_put_strz(message, NFTA_TABLE_NAME, batch->table.text);
    put_comment(message, NFTA_TABLE_USERDATA, comment);
    message_end(batch, message);
}

void batch_delete_table(struct batch *batch)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_DELTABLE, 0);

    mnl_attr_put_strz(message, NFTA_TABLE_NAME, batch->table.text);
    message_end(batch, message);
}

void batch_flush_rules(struct batch *batch)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_DELRULE, 0);

    mnl_attr_put_strz(message, NFTA_RULE_TABLE, batch->table.text);
    message_end(batch, message);
}

void batch_add_chain(struct batch *batch, const char *name, const struct base_chain *base)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    struct nftnl_chain *chain = allocated(nftnl_chain_alloc());

    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, batch->table.text);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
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

void batch_add_counter(struct batch *batch, const char *name)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWOBJ, NLM_F_CREATE);
    struct nftnl_obj *counter = allocated(nftnl_obj_alloc());

    nftnl_obj_set_str(counter, NFTNL_OBJ_TABLE, batch->table.text);
    nftnl_obj_set_str(counter, NFTNL_OBJ_NAME, name);
    nftnl_obj_set_u32(counter, NFTNL_OBJ_TYPE, NFT_OBJECT_COUNTER);
    nftnl_obj_nlmsg_build_payload(message, counter);
    nftnl_obj_free(counter);
    message_end(batch, message);
}

void rule_begin(struct batch *batch, const char *chain, const char *comment)
{
    batch->rule = allocated(nftnl_rule_alloc());
    batch->comment = comment;
    nftnl_rule_set_str(batch->rule, NFTNL_RULE_TABLE, batch->table.text);
    nftnl_rule_set_str(batch->rule, NFTNL_RULE_CHAIN, chain);
}

void rule_end(struct batch *batch)
{
    struct nlmsghdr *message = message_begin(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);

    nftnl_rule_nlmsg_build_payload(message, batch->rule);
    if (batch->comment)
        put_comment(message, NFTA_RULE_USERDATA, batch->comment);
    nftnl_rule_free(TAKE_PTR(batch->rule));
    message_end(batch, message);
}
