#include "agent/nft/query.h"

#include <endian.h>
#include <netinet/in.h>

#include <libnftnl/common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "agent/base/digest.h"

#define TRIES 5
#define BIT(attribute) (1U << (attribute))

_Static_assert((int)NFTA_TABLE_NAME == (int)NFTA_CHAIN_TABLE &&
                   (int)NFTA_TABLE_NAME == (int)NFTA_RULE_TABLE &&
                   (int)NFTA_TABLE_NAME == (int)NFTA_SET_ELEM_LIST_TABLE &&
                   (int)NFTA_TABLE_NAME == (int)NFTA_OBJ_TABLE,
               "one attribute names the table in all");

static void begin(union netlink_message *message, const struct nft_table *table, int type,
                  int flags)
{
    memset(message, 0, sizeof(*message));
    nftnl_nlmsg_build_hdr(message->bytes, type, table->family, flags, 0);
    mnl_attr_put_strz(&message->header, NFTA_TABLE_NAME, table->name);
}

struct digesting {
    const struct nft_table *table;
    unsigned attributes; /* Never handles or use counts. */
    uint64_t digest;
};

static void digest_reply(const struct nlmsghdr *reply, void *context)
{
    const struct nlattr *each = netlink_attribute(reply, sizeof(struct nfgenmsg), NFTA_TABLE_NAME);
    struct digesting *digesting = context;

    if (!each || strcmp(mnl_attr_get_str(each), digesting->table->name) != 0)
        return;
    mnl_attr_for_each(each, reply, sizeof(struct nfgenmsg)) {
        unsigned type = mnl_attr_get_type(each);

        if (type < 32 && (digesting->attributes & BIT(type)))
            digesting->digest = digest_add(digesting->digest, each, mnl_attr_get_len(each));
    }
}

/* Another's transaction interrupts a dump. */
static int ask(union netlink_message *message, const struct nft_table *table, unsigned attributes,
               uint64_t *digest)
{
    struct digesting digesting;
    int r = -EINTR;

    for (int i = 0; r == -EINTR && i < TRIES; i++) {
        digesting = (struct digesting){table, attributes, digest ? *digest : 0};
        r = netlink_request(table->socket, &message->header, digest_reply, &digesting);
    }
    if (digest)
        *digest = digesting.digest;
    return r;
}

int query_table(const struct nft_table *table, uint64_t *digest)
{
    union netlink_message message;

    begin(&message, table, NFT_MSG_GETTABLE, 0);
    return ask(&message, table, BIT(NFTA_TABLE_FLAGS), digest);
}

int query_chain(const struct nft_table *table, const char *chain, uint64_t *digest)
{
    union netlink_message message;

    begin(&message, table, NFT_MSG_GETCHAIN, chain ? 0 : NLM_F_DUMP);
    if (chain)
        mnl_attr_put_strz(&message.header, NFTA_CHAIN_NAME, table_own_name(table, chain).text);

    int r = ask(&message, table,
                BIT(NFTA_CHAIN_NAME) | BIT(NFTA_CHAIN_HOOK) | BIT(NFTA_CHAIN_POLICY), digest);

    begin(&message, table, NFT_MSG_GETRULE, NLM_F_DUMP);
    if (chain)
        mnl_attr_put_strz(&message.header, NFTA_RULE_CHAIN, table_own_name(table, chain).text);
    return r ?: ask(&message, table, BIT(NFTA_RULE_CHAIN) | BIT(NFTA_RULE_EXPRESSIONS), digest);
}

int query_element(const struct nft_table *table, const char *map, uint64_t key, uint64_t *digest)
{
    union netlink_message message;

    begin(&message, table, NFT_MSG_GETSETELEM, 0);
    element_put(&message.header, map, key, NULL);
    return ask(&message, table, BIT(NFTA_SET_ELEM_LIST_ELEMENTS), digest);
}

static void read_counter(const struct nlmsghdr *reply, void *packets)
{
    const struct nlattr *data = netlink_attribute(reply, sizeof(struct nfgenmsg), NFTA_OBJ_DATA);
    const struct nlattr *count = netlink_nested(data, NFTA_COUNTER_PACKETS);

    if (count)
        *(uint64_t *)packets = be64toh(mnl_attr_get_u64(count));
}

int query_counter(const struct nft_table *table, const char *counter, uint64_t *packets)
{
    union netlink_message message;

    *packets = 0;
    begin(&message, table, NFT_MSG_GETOBJ, 0);
    mnl_attr_put_strz(&message.header, NFTA_OBJ_NAME, table_own_name(table, counter).text);
    mnl_attr_put_u32(&message.header, NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER));
    return netlink_request(table->socket, &message.header, read_counter, packets);
}
