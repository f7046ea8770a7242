#include "agent/pin/account.h"
#include "common/base/clock.h"
#include "tests/unit/unit.h"

struct log {
    uint64_t rows, total, folded;
};

static void note(const struct drop *drop, void *context)
{
    struct log *log = context;

    log->rows++;
    log->total += drop->count;
    log->folded += drop->folded ? drop->count : 0;
}

static void describe(struct drop_account *account, uint16_t port, uint64_t count)
{
    account_describe(account, &(struct drop){.what = {.port = port}, .count = count});
}

TEST(like_drops_share_a_row_and_the_rest_is_folded)
{
    struct drop_account account = {0};
    struct log log = {0};

    tally_read(&account.tallies[LAYER_BPF], 10);
    describe(&account, 53, 2);
    describe(&account, 53, 5);
    account_settle(&account, HOUR, false, note, &log);
    assert_memory_equal(&log, (&(struct log){.rows = 2, .total = 10, .folded = 3}), sizeof(log));
}

TEST(a_description_ahead_of_the_counter_is_not_counted_twice)
{
    struct drop_account account = {0};
    struct log log = {0};

    describe(&account, 53, 4);
    account_settle(&account, HOUR, false, note, &log);
    tally_read(&account.tallies[LAYER_BPF], 4);
    account_settle(&account, 2 * HOUR, true, note, &log);
    assert_int_equal(log.total, 4);
}

TEST(a_counter_that_was_reset_hides_nothing)
{
    struct drop_account account = {0};
    struct log log = {0};

    tally_read(&account.tallies[LAYER_NFT], 100);
    tally_read(&account.tallies[LAYER_NFT], 3);
    account_settle(&account, HOUR, false, note, &log);
    assert_int_equal(log.total, 103);
}

TEST(an_hour_of_scanning_is_exact_in_two_rows_a_second)
{
    struct drop_account account = {0};
    struct log log = {0};
    uint64_t counter = 0;

    for (uint64_t now = HOUR; now < 2 * HOUR; now += 400 * MSEC) {
        tally_read(&account.tallies[LAYER_BPF], counter += 1000);
        for (uint16_t port = 1; port <= 8; port++)
            describe(&account, port, 1);
        account_settle(&account, now, false, note, &log);
    }
    account_settle(&account, 2 * HOUR, true, note, &log);
    assert_int_equal(log.total, counter);
    assert_in_range(log.rows, 3600, ACCOUNT_BURST + 2 * 3600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_drops_share_a_row_and_the_rest_is_folded),
        cmocka_unit_test(a_description_ahead_of_the_counter_is_not_counted_twice),
        cmocka_unit_test(a_counter_that_was_reset_hides_nothing),
        cmocka_unit_test(an_hour_of_scanning_is_exact_in_two_rows_a_second),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
