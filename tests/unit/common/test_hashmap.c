#include "common/base/hashmap.h"
#include "tests/unit/unit.h"

static int values[1000];

static struct slice key_of(const int *number)
{
    return (struct slice){(const char *)number, sizeof(*number)};
}

TEST(replaces_and_removes)
{
    struct hashmap map = {0};

    assert_null(hashmap_get(&map, SLICE("")));
    assert_null(hashmap_remove(&map, SLICE("")));
    assert_null(hashmap_put(&map, SLICE(""), &values[0]));
    assert_null(hashmap_put(&map, SLICE("\0"), &values[1]));
    assert_ptr_equal(hashmap_put(&map, SLICE(""), &values[2]), &values[0]);
    assert_ptr_equal(hashmap_remove(&map, SLICE("")), &values[2]);
    assert_ptr_equal(hashmap_get(&map, SLICE("\0")), &values[1]);
    assert_int_equal(map.count, 1);
    hashmap_clear(&map, NULL);
}

TEST(a_walk_meets_each_entry_once_while_removing)
{
    struct hashmap map = {0};
    struct hashmap_walk walk = {0};

    for (int i = 0; i < 1000; i++)
        hashmap_put(&map, key_of(&i), &values[i]);
    for (struct hashmap_entry *entry; (entry = hashmap_next(&map, &walk));) {
        int number = (int)((int *)entry->value - values);

        values[number]++;
        if (number % 2)
            hashmap_remove(&map, key_of(&number));
    }
    for (int i = 0; i < 1000; i++) {
        assert_int_equal(values[i], 1);
        assert_ptr_equal(hashmap_get(&map, key_of(&i)), i % 2 ? NULL : &values[i]);
    }
    hashmap_clear(&map, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replaces_and_removes),
        cmocka_unit_test(a_walk_meets_each_entry_once_while_removing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
