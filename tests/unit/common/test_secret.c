#include "common/base/secret.h"

#include <stdio.h>

#include "tests/unit/unit.h"

/* The VmFlags line of the mapping that holds `address`. */
static void read_mapping_flags(const void *address, char *line, int size)
{
    FILE *maps = fopen("/proc/self/smaps", "re");
    bool inside = false;

    while (fgets(line, size, maps) && !(inside && strstr(line, "VmFlags:"))) {
        char *dash;
        uintptr_t start = strtoul(line, &dash, 16);

        if (*dash == '-')
            inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoul(dash + 1, NULL, 16);
    }
    fclose(maps);
}

/* Whether it is locked is left to the integration tests: the sanitizers turn mlock() off. */
TEST(is_left_out_of_dumps)
{
    AUTO(secret_free) struct secret *secret = secret_new(100000);
    char flags[256];

    read_mapping_flags(&secret->bytes[99999], flags, sizeof(flags));
    assert_contains(flags, " dd");
}

TEST(is_wiped_whole_even_after_its_length_was_lowered)
{
    struct secret *secret = secret_copy(SLICE("0123456789"));
    const uint8_t *bytes = secret->bytes;

    secret->len = 2;
    secret_free(secret);
    assert_memory_equal(bytes, (char[11]){0}, 11); /* Its mapping stays. */
}

TEST(secrets_of_every_size_are_zeroed_ended_and_apart)
{
    static struct secret *all[600];

    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < ARRAY_LEN(all); i++) {
            all[i] = secret_new(i * 7);
            for (size_t at = 0; at <= all[i]->len; at++)
                assert_int_equal(all[i]->bytes[at], 0);
            memset(all[i]->bytes, 'a' + i % 26, all[i]->len);
        }
        for (size_t i = 0; i < ARRAY_LEN(all); i++) {
            const char *text = (const char *)all[i]->bytes;

            assert_int_equal(strspn(text, (char[]){'a' + i % 26, 0}), i * 7);
            assert_int_equal(strlen(text), i * 7);
            secret_free(all[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_left_out_of_dumps),
        cmocka_unit_test(is_wiped_whole_even_after_its_length_was_lowered),
        cmocka_unit_test(secrets_of_every_size_are_zeroed_ended_and_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
