/* Tampering is noticed by a digest of the table as the kernel gives it back, taken just after
 * writing it. That needs no knowledge of how a given kernel spells each rule. */

#include "agent/nft/wall.h"

#include <netinet/in.h>
#include <stdio.h>

#include <linux/netfilter.h>

#include "agent/base/digest.h"
#include "agent/host/netfilter.h"
#include "agent/nft/query.h"
#include "agent/nft/shared_table.h"
#include "common/base/memory.h"

#define TRIES 5

static struct nft_table own_table(const struct pin *pin)
{
    struct nft_table table = {pin->netfilter->rules,
                              pin->spec.kind == PIN_INTERFACE ? NFPROTO_NETDEV : NFPROTO_INET};

    snprintf(table.name, sizeof(table.name), "%s%s", pin->netfilter->prefix, pin->id.text);
    return table;
}

/* Where its wall stands now. */
static struct nft_table table_of(const struct pin *pin)
{
    return pin->raised.junction_digest ? shared_table_of(pin) : own_table(pin);
}

/* -ENOENT without a table. */
static int read_digest(const struct pin *pin, uint64_t *digest)
{
    struct nft_table table = table_of(pin);

    *digest = DIGEST_START;
    return query_table(&table, digest)
               ?: table.part ? shared_table_digest(pin, digest)
                             : query_chain(&table, NULL, digest);
}

static int swap_rules(const struct pin *pin)
{
    struct nft_batch batch;

    batch_begin(&batch, own_table(pin));
    batch_flush_rules(&batch, NULL);
    ruleset_add_rules(&batch, pin);
    return batch_commit(&batch);
}

/* It asks first, since a transaction that fails waits for RCU. */
static int replace_table(struct pin *pin)
{
    AUTO(free) char *comment = xasprintf("%s %s", spec_target_field(&pin->spec), pin->spec.target);
    struct nft_batch batch;

    batch_begin(&batch, own_table(pin));
    if (query_table(&batch.table, NULL) == 0)
        batch_delete_table(&batch);
    batch_add_table(&batch, comment);
    ruleset_add_chains(&batch, pin, 0);
    ruleset_add_rules(&batch, pin);

    int r = batch_commit(&batch);
    if (r == 0)
        tally_restart(&pin->account.tallies[LAYER_NFT]);
    return r;
}

/* A pin that an older release raised has a table of its own, which goes as the shared one takes
 * over. */
static int write_shared(struct pin *pin)
{
    struct nft_table own = own_table(pin);
    uint64_t drops;
    bool had_counter = nft_wall_count(pin, COUNTER_DROPS, &drops) == 0;
    int r = shared_table_write(pin, drops, query_table(&own, NULL) == 0 ? &own : NULL);

    if (r == 0 && !had_counter)
        tally_restart(&pin->account.tallies[LAYER_NFT]);
    return r;
}

/* Gives 1 if another transaction came in between, so that the digest may be of its work. */
static int write_table(struct pin *pin, bool anew)
{
    uint32_t before, after = 0;
    int r = netfilter_generation(pin->netfilter, &before);

    if (r == 0 && pin->spec.kind == PIN_CGROUP)
        r = write_shared(pin);
    else if (r == 0 && (anew || swap_rules(pin) < 0))
        r = replace_table(pin);
    if (r == 0)
        r = read_digest(pin, &pin->raised.table_digest);
    if (r == 0)
        r = netfilter_generation(pin->netfilter, &after);
    pin->checked_generation = 0;
    return r < 0 && r != -ESTALE ? r : after != before + 1;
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
                         (pin->spec.kind == PIN_CGROUP ? shared_table_of : own_table)(pin).name);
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
        return error_set(change, EIO, "the table %s was removed", table_of(pin).name);
    if (r == -ESTALE || (r == 0 && digest != pin->raised.table_digest))
        return error_set(change, EIO, "the table %s was changed", table_of(pin).name);
    if (r == 0)
        pin->checked_generation = generation;
    return false;
}

void nft_wall_lower(struct pin *pin)
{
    struct nft_table own = own_table(pin);
    struct nft_batch batch;

    if (pin->spec.kind == PIN_CGROUP)
        shared_table_leave(pin);
    if (query_table(&own, NULL) == 0) {
        batch_begin(&batch, own);
        batch_delete_table(&batch);
        batch_commit(&batch);
    }
    pin->raised.table_digest = 0;
}

int nft_wall_count(const struct pin *pin, const char *counter, uint64_t *packets)
{
    struct nft_table table = table_of(pin);

    return query_counter(&table, counter, packets);
}
