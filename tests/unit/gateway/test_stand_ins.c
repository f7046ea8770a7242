#include <sys/mman.h>

#include "common/base/memory.h"
#include "gateway/shared/stand_ins.h"
#include "tests/unit/unit.h"

static bool stands_for(struct stand_ins *table, struct in6_addr address, const char *name)
{
    struct host host;

    return stand_ins_find(table, &address, &host) && strcmp(host.name, name) == 0;
}

TEST(a_stand_in_means_nothing_to_another_runtime)
{
    struct stand_ins *own = stand_ins_open(-1, "run-1"), *other = stand_ins_open(-1, "run-2");
    struct in6_addr address = stand_ins_assign(own, "a.test", AF_INET);

    stand_ins_assign(other, "a.test", AF_INET);
    assert_true(stands_for(own, address, "a.test"));
    assert_true(stands_for(own, stand_ins_assign(own, "a.test", AF_INET6), "a.test"));
    assert_false(stands_for(other, address, "a.test"));
    stand_ins_close(own);
    stand_ins_close(other);
}

TEST(a_flood_of_names_forgets_none_that_was_dialled)
{
    struct stand_ins *table = stand_ins_open(-1, "run");
    struct in6_addr dialled = stand_ins_assign(table, "dialled.test", AF_INET);
    struct in6_addr unused = stand_ins_assign(table, "unused.test", AF_INET);

    assert_true(stands_for(table, dialled, "dialled.test"));
    for (int i = 0; i < 50000; i++) {
        AUTO(free) char *name = xasprintf("n%d.test", i);

        stand_ins_assign(table, name, AF_INET);
    }
    assert_true(stands_for(table, dialled, "dialled.test"));
    assert_false(stands_for(table, unused, "unused.test"));
    assert_true(stands_for(table, stand_ins_assign(table, "new.test", AF_INET), "new.test"));
    stand_ins_close(table);
}

TEST(the_next_gateway_knows_the_same_names)
{
    int file = memfd_create("names", 0);
    struct stand_ins *table = stand_ins_open(file, "run");
    struct in6_addr address = stand_ins_assign(table, "a.test", AF_INET);

    stand_ins_close(table);
    table = stand_ins_open(file, "run");
    assert_true(stands_for(table, address, "a.test"));
    stand_ins_close(table);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stand_in_means_nothing_to_another_runtime),
        cmocka_unit_test(a_flood_of_names_forgets_none_that_was_dialled),
        cmocka_unit_test(the_next_gateway_knows_the_same_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
