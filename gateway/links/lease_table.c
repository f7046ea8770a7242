#include "gateway/links/lease_table.h"

#include "common/base/memory.h"

/* Far more slots than a process can have connections. */
#define SLOT_BITS 22
#define SLOT_OF(id) ((id) & ((UINT64_C(1) << SLOT_BITS) - 1))

struct lease_slot {
    struct held_lease *lease; /* NULL if free. */
    union {
        uint64_t id;
        size_t next_free;
    };
};

uint64_t lease_table_add(struct lease_table *table, struct held_lease *lease)
{
    struct lease_slot *slot;

    if (table->first_free) {
        slot = &table->slots[table->first_free - 1];
        table->first_free = slot->next_free;
    } else {
        slot = ARRAY_PUSH(table->slots, table->count);
    }
    slot->lease = lease;
    slot->id = ++table->serial << SLOT_BITS | (uint64_t)(slot - table->slots);
    return slot->id;
}

struct held_lease *lease_table_get(const struct lease_table *table, uint64_t id)
{
    if (SLOT_OF(id) >= table->count || table->slots[SLOT_OF(id)].id != id)
        return NULL;
    return table->slots[SLOT_OF(id)].lease;
}

void lease_table_remove(struct lease_table *table, uint64_t id)
{
    if (!lease_table_get(table, id))
        return;
    table->slots[SLOT_OF(id)] = (struct lease_slot){.next_free = table->first_free};
    table->first_free = SLOT_OF(id) + 1;
}

struct held_lease *lease_table_next(const struct lease_table *table, size_t *at)
{
    while (*at < table->count) {
        struct held_lease *lease = table->slots[(*at)++].lease;

        if (lease)
            return lease;
    }
    return NULL;
}

void lease_table_release(struct lease_table *table)
{
    free(table->slots);
    *table = (struct lease_table){0};
}
