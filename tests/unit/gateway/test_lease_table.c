#include "gateway/links/lease_table.h"

#include "gateway/links/lease.h"
#include "tests/unit/unit.h"

static struct held_lease leases[3];

TEST(a_stale_id_never_finds_the_slots_next_lease)
{
    struct lease_table table = {0};
    uint64_t old = lease_table_add(&table, &leases[0]);

    lease_table_remove(&table, old);

    uint64_t new = lease_table_add(&table, &leases[1]);

    assert_int_equal(table.count, 1);
    assert_null(lease_table_get(&table, old));
    lease_table_remove(&table, old);
    assert_ptr_equal(lease_table_get(&table, new), &leases[1]);
    lease_table_release(&table);
}

TEST(a_heartbeats_id_and_a_wild_one_find_nothing)
{
    struct lease_table table = {0};

    assert_null(lease_table_get(&table, 0));
    lease_table_add(&table, &leases[0]);
    assert_null(lease_table_get(&table, 0));
    assert_null(lease_table_get(&table, UINT64_MAX));
    lease_table_release(&table);
}

TEST(a_walk_passes_over_free_slots)
{
    struct lease_table table = {0};
    size_t at = 0;

    lease_table_add(&table, &leases[0]);

    uint64_t middle = lease_table_add(&table, &leases[1]);

    lease_table_add(&table, &leases[2]);
    lease_table_remove(&table, middle);
    assert_ptr_equal(lease_table_next(&table, &at), &leases[0]);
    assert_ptr_equal(lease_table_next(&table, &at), &leases[2]);
    assert_null(lease_table_next(&table, &at));
    lease_table_release(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stale_id_never_finds_the_slots_next_lease),
        cmocka_unit_test(a_heartbeats_id_and_a_wild_one_find_nothing),
        cmocka_unit_test(a_walk_passes_over_free_slots),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
