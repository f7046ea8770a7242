#include "agent/nft/shared_table.h"

#include <netinet/in.h>
#include <stdio.h>

#include <linux/netfilter.h>

#include "agent/base/digest.h"
#include "agent/host/netfilter.h"
#include "agent/nft/query.h"
#include "common/base/memory.h"

/* In place of a junction's digest, so that the pin's next inspection finds the tampering. */
#define REPAIRED_FOR_ANOTHER 1

/* The first two also name the maps that lead to them. */
static const char *const chains[] = {"leaving", "entering", "record"};
#define MAPS 2

static struct nft_table whole_table(const struct netfilter *netfilter)
{
    struct nft_table table = {netfilter->rules, NFPROTO_INET};

    snprintf(table.name, sizeof(table.name), "%scgroups", netfilter->prefix);
    return table;
}

struct nft_table shared_table_of(const struct pin *pin)
{
    struct nft_table table = whole_table(pin->netfilter);

    table.part = pin->id.text;
    return table;
}

/* 0 if it cannot be read. */
static uint64_t junction_digest(const struct netfilter *netfilter)
{
    struct nft_table table = whole_table(netfilter);
    uint64_t digest = DIGEST_START;
    int r = query_table(&table, &digest)             ?: query_chain(&table, "output", &digest)
            ?: query_chain(&table, "input", &digest);

    return r == 0 ? digest : 0;
}

int shared_table_digest(const struct pin *pin, uint64_t *digest)
{
    struct nft_table table = shared_table_of(pin);
    int r = junction_digest(pin->netfilter) == pin->raised.junction_digest ? 0 : -ESTALE;

    for (size_t i = 0; r == 0 && i < ARRAY_LEN(chains); i++)
        r = query_chain(&table, chains[i], digest);
    for (size_t i = 0; r == 0 && i < MAPS; i++)
        r = query_element(&table, chains[i], pin->raised.target, digest);
    return r == -ENOENT ? -ESTALE : r;
}

static void note_gateway(struct junction *junction, const struct tower_flow *flow)
{
    for (size_t i = 0; i < junction->gateway_count; i++) {
        const struct tower_flow *known = &junction->gateways[i];

        if (known->port == flow->port &&
            memcmp(known->to.address.bytes, flow->to.address.bytes, sizeof(flow->to.address)) == 0)
            return;
    }
    *ARRAY_PUSH(junction->gateways, junction->gateway_count) = *flow;
}

static bool stands(const struct pin *pin)
{
    return pin->raised.target && pin->raised.cgroup_level;
}

static void add_junction(struct nft_batch *batch, const struct netfilter *netfilter,
                         const struct pin *except)
{
    struct junction junction = {0};
    const struct pin *pin;

    LIST_FOREACH(pin, &netfilter->cgroup_pins, sharing) {
        if (pin == except || !stands(pin) || pin->raised.cgroup_level > MAX_CGROUP_LEVEL)
            continue;
        junction.has_level[pin->raised.cgroup_level] = true;
        for (size_t i = 0; i < pin->spec.flow_count; i++)
            if (pin->spec.flows[i].is_gateway)
                note_gateway(&junction, &pin->spec.flows[i]);
    }
    batch->table = whole_table(netfilter);
    ruleset_add_junction(batch, &junction);
    free(junction.gateways);
}

/* For a batch that rewrites the junction. The other pins learn that this was no tampering. */
static int commit(struct nft_batch *batch, struct pin *pin)
{
    uint64_t before = junction_digest(pin->netfilter);
    int r = batch_commit(batch);
    struct pin *other;

    if (r < 0)
        return r;

    uint64_t after = junction_digest(pin->netfilter) ?: REPAIRED_FOR_ANOTHER;
    LIST_FOREACH(other, &pin->netfilter->cgroup_pins, sharing) {
        uint64_t *known = &other->raised.junction_digest;

        if (*known)
            *known = *known == before ? after : REPAIRED_FOR_ANOTHER;
    }
    pin->raised.junction_digest = after;
    return 0;
}

static void delete_elements(struct nft_batch *batch, const struct pin *pin)
{
    for (size_t i = 0; i < MAPS; i++)
        if (query_element(&batch->table, chains[i], pin->raised.target, NULL) == 0)
            batch_delete_element(batch, chains[i], pin->raised.target);
}

static int write_part(struct pin *pin, uint64_t drops, const struct nft_table *replaced, bool anew)
{
    struct nft_batch batch;

    batch_begin(&batch, replaced ? *replaced : shared_table_of(pin));
    if (replaced)
        batch_delete_table(&batch);
    batch.table = shared_table_of(pin);
    if (anew)
        batch_delete_table(&batch);
    else
        delete_elements(&batch, pin);
    add_junction(&batch, pin->netfilter, NULL);

    batch.table = shared_table_of(pin);
    ruleset_add_chains(&batch, pin, drops);
    for (size_t i = 0; i < ARRAY_LEN(chains); i++)
        batch_flush_rules(&batch, chains[i]);
    ruleset_add_rules(&batch, pin);
    for (size_t i = 0; i < MAPS; i++)
        batch_add_element(&batch, chains[i], pin->raised.target, chains[i]);
    return commit(&batch, pin);
}

/* What cannot be mended in place, such as a base chain on another hook, takes a new table. The
 * other pins then find their parts missing. */
int shared_table_write(struct pin *pin, uint64_t drops, const struct nft_table *replaced)
{
    struct nft_table table = shared_table_of(pin);
    int r = write_part(pin, drops, replaced, false);

    return r < 0 && query_table(&table, NULL) == 0 ? write_part(pin, drops, replaced, true) : r;
}

static bool has_company(const struct pin *pin)
{
    const struct pin *other;

    LIST_FOREACH(other, &pin->netfilter->cgroup_pins, sharing) {
        if (other != pin && stands(other))
            return true;
    }
    return false;
}

/* In two steps, so that the wall comes down even if something still refers to its chains. */
void shared_table_leave(struct pin *pin)
{
    struct nft_batch batch;

    batch_begin(&batch, shared_table_of(pin));
    if (has_company(pin)) {
        delete_elements(&batch, pin);
        add_junction(&batch, pin->netfilter, pin);
        commit(&batch, pin);

        batch_begin(&batch, shared_table_of(pin));
        for (size_t i = 0; i < ARRAY_LEN(chains); i++)
            batch_delete_chain(&batch, chains[i]);
        batch_delete_counter(&batch, COUNTER_DROPS);
        batch_delete_counter(&batch, COUNTER_PROBES);
    } else {
        batch_delete_table(&batch);
    }
    batch_commit(&batch);
    pin->raised.junction_digest = 0;
}
