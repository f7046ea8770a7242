/* Tampering is noticed by a digest of the table as the kernel gives it back, taken just after
 * writing it. That needs no knowledge of how a given kernel spells each rule. */

#include "agent/nft/wall.h"

#include <endian.h>
#include <netinet/in.h>
#include <stdio.h>

#include <libnftnl/common.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "agent/digest.h"
#include "agent/nft/netfilter.h"

#define TRIES 5
#define BIT(attribute) (1U << (attribute))

_Static_assert((int)NFTA_TABLE_NAME == (int)NFTA_CHAIN_TABLE &&
                   (int)NFTA_TABLE_NAME == (int)NFTA_RULE_TABLE,
               "one attribute names the table in all three");

/* What bears on a verdict. Handles and use counts do not. */
static const struct part {
    int request, flags;
    unsigned attributes;
} parts[] = {
    {NFT_MSG_GETTABLE, 0, BIT(NFTA_TABLE_FLAGS)},
    {NFT_MSG_GETCHAIN, NLM_F_DUMP,
     BIT(NFTA_CHAIN_NAME) | BIT(NFTA_CHAIN_HOOK) | BIT(NFTA_CHAIN_POLICY)},
    {NFT_MSG_GETRULE, NLM_F_DUMP, BIT(NFTA_RULE_CHAIN) | BIT(NFTA_RULE_EXPRESSIONS)},
};

static struct table_name table_of(const struct pin *pin)
{
    struct table_name table = {pin->spec.kind == PIN_INTERFACE ? NFPROTO_NETDEV : NFPROTO_INET};

    snprintf(table.text, sizeof(table.text), "%s%s", pin->netfilter->prefix, pin->id.text);
    return table;
}

static void begin(union netlink_message *message, int type, int flags, struct table_name table)
{
    memset(message, 0, sizeof(*message));
    nftnl_nlmsg_build_hdr(message->bytes, type, table.family, flags, 0);
    mnl_attr_put_strz(&message->header, NFTA_TABLE_NAME, table.text);
}

struct reading {
    struct table_name table;
    const struct part *part;
    uint64_t digest;
};

static void read_part(const struct nlmsghdr *reply, void *context)
{
    const struct nlattr *each = netlink_attribute(reply, sizeof(struct nfgenmsg), NFTA_TABLE_NAME);
    struct reading *reading = context;

    if (!each || strcmp(mnl_attr_get_str(each), reading->table.text) != 0)
        return;
    mnl_attr_for_each(each, reply, sizeof(struct nfgenmsg)) {
        unsigned type = mnl_attr_get_type(each);

        if (type < 32 && (reading->part->attributes & BIT(type)))
            reading->digest = digest_add(reading->digest, each, mnl_attr_get_len(each));
    }
}

static int read_digest_once(const struct pin *pin, uint64_t *digest)
{
    struct reading reading = {table_of(pin), parts, DIGEST_START};
    union netlink_message message;
    int r = 0;

    for (; r == 0 && reading.part < parts + ARRAY_LEN(parts); reading.part++) {
        begin(&message, reading.part->request, reading.part->flags, reading.table);
        r = netlink_request(pin->netfilter->rules, &message.header, read_part, &reading);
    }
    *digest = reading.digest;
    return r;
}

/* -ENOENT without a table. */
static int read_digest(const struct pin *pin, uint64_t *digest)
{
    int r = -EINTR;

    for (int i = 0; r == -EINTR && i < TRIES; i++)
        r = read_digest_once(pin, digest);
    return r;
}

static int swap_rules(const struct pin *pin)
{
    struct batch batch;

    batch_begin(&batch, table_of(pin));
    batch_flush_rules(&batch);
    ruleset_add_rules(&batch, pin, pin->netfilter->log_group);
    return batch_commit(&batch, pin->netfilter->rules);
}

/* It asks first, since a transaction that fails waits for RCU. */
static int replace_table(struct pin *pin)
{
    union netlink_message query;
    struct batch batch;

    batch_begin(&batch, table_of(pin));
    begin(&query, NFT_MSG_GETTABLE, 0, batch.table);
    if (netlink_request(pin->netfilter->rules, &query.header, NULL, NULL) == 0)
        batch_delete_table(&batch);
    ruleset_add_frame(&batch, pin);
    ruleset_add_rules(&batch, pin, pin->netfilter->log_group);

    int r = batch_commit(&batch, pin->netfilter->rules);
    if (r == 0)
        tally_restart(&pin->account.tallies[LAYER_NFT]);
    return r;
}

/* Gives 1 if another transaction came in between, so that the digest may be of its work. */
static int write_table(struct pin *pin, bool anew)
{
    uint32_t before, after = 0;
    int r = netfilter_generation(pin->netfilter, &before);

    if (r == 0 && (anew || swap_rules(pin) < 0))
        r = replace_table(pin);
    if (r == 0)
        r = read_digest(pin, &pin->raised.table_digest);
    if (r == 0)
        r = netfilter_generation(pin->netfilter, &after);
    pin->checked_generation = 0;
    return r < 0 ? r : after != before + 1;
}

int nft_wall_raise(struct pin *pin, bool anew, struct error *error)
{
    int r = write_table(pin, anew || !pin->raised.table_digest);

    for (int i = 0; r > 0 && i < TRIES; i++)
        r = write_table(pin, false);
    if (r < 0)
        return error_set(error, -r,
                         "nftables refused the table %s: %m. It takes the kernel modules "
                         "nft_socket, nft_log, nft_limit and nft_reject_inet; see `tower doctor`.",
                         table_of(pin).text);
    return 0;
}

bool nft_wall_changed(struct pin *pin, struct error *change)
{
    uint32_t generation;
    uint64_t digest;

    if (!pin->raised.table_digest || netfilter_generation(pin->netfilter, &generation) < 0 ||
        generation == pin->checked_generation)
        return false;

    int r = read_digest(pin, &digest);
    if (r == -ENOENT)
        return error_set(change, EIO, "the table %s was removed", table_of(pin).text);
    if (r == 0 && digest != pin->raised.table_digest)
        return error_set(change, EIO, "the table %s was changed", table_of(pin).text);
    if (r == 0)
        pin->checked_generation = generation;
    return false;
}

void nft_wall_lower(struct pin *pin)
{
    struct batch batch;

    batch_begin(&batch, table_of(pin));
    batch_delete_table(&batch);
    batch_commit(&batch, pin->netfilter->rules);
    pin->raised.table_digest = 0;
}

static void read_counter(const struct nlmsghdr *reply, void *packets)
{
    const struct nlattr *data = netlink_attribute(reply, sizeof(struct nfgenmsg), NFTA_OBJ_DATA);
    const struct nlattr *count = netlink_nested(data, NFTA_COUNTER_PACKETS);

    if (count)
        *(uint64_t *)packets = be64toh(mnl_attr_get_u64(count));
}

int nft_wall_count(const struct pin *pin, const char *counter, uint64_t *packets)
{
    union netlink_message message;

    *packets = 0;
    begin(&message, NFT_MSG_GETOBJ, 0, table_of(pin));
    mnl_attr_put_strz(&message.header, NFTA_OBJ_NAME, counter);
    mnl_attr_put_u32(&message.header, NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER));
    return netlink_request(pin->netfilter->rules, &message.header, read_counter, packets);
}
