/* Finds a lease by the id that its frames carry. An id holds the lease's slot and a serial number,
 * so a late frame never reaches the slot's next tenant. Zeroed, the table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct held_lease;

struct lease_table {
    struct lease_slot *slots;
    size_t count;
    size_t first_free; /* Counted from 1; 0 if every slot is taken. */
    uint64_t serial;
};

/* Gives the id, which is never 0. */
uint64_t lease_table_add(struct lease_table *table, struct held_lease *lease);

struct held_lease *lease_table_get(const struct lease_table *table, uint64_t id);
void lease_table_remove(struct lease_table *table, uint64_t id);

/* Start with `at` 0. Leases may be removed meanwhile. */
struct held_lease *lease_table_next(const struct lease_table *table, size_t *at);

void lease_table_release(struct lease_table *table);
