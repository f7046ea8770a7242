#include <stdio.h>

#include "governor/audit/fold.h"
#include "governor/audit/quota.h"
#include "governor/audit/row.h"
#include "tests/unit/unit.h"

struct written {
    int64_t rows, events, coarse_rows;
};

static void write_row(void *context, const struct value *row)
{
    struct written *written = context;

    written->rows++;
    written->events += row_count(row);
    written->coarse_rows += row[ROW_HOST].type == VALUE_NULL;
}

static struct folds default_folds(void)
{
    struct audit_config config;

    audit_config_defaults(&config);
    return (struct folds){refusal_allowance(&config)};
}

static void refuse(struct folds *folds, const char *sandbox, int host_number, uint64_t now,
                   struct written *written)
{
    char host[32];

    snprintf(host, sizeof(host), "h%d.test", host_number);

    const struct value row[ROW_FIELDS] = {[ROW_TIME] = int_value(now),
                                          [ROW_EVENT] = string_value(EVENT_ACTIVITY),
                                          [ROW_SANDBOX] = string_value(sandbox),
                                          [ROW_HOST] = string_value(host)};

    if (!folds_offer(folds, row, now))
        write_row(written, row);
}

TEST(like_refusals_become_one_count)
{
    struct folds folds = default_folds();
    struct written written = {0};

    for (int i = 0; i < 1000; i++)
        refuse(&folds, "a", 1, SECOND, &written);
    folds_flush(&folds, FOLDS_DUE, 2 * SECOND, write_row, &written);
    assert_int_equal(written.rows, FOLD_AFTER + 1);
    assert_int_equal(written.events, 1000);
    assert_int_equal(written.coarse_rows, 0);
    folds_flush(&folds, FOLDS_DUE, HOUR, write_row, &written);
    assert_true(folds_are_empty(&folds));
    folds_release(&folds);
}

TEST(a_varied_flood_is_bounded_loses_no_count_and_spares_others)
{
    struct folds folds = default_folds();
    struct written flood = {0}, other = {0};

    for (uint64_t second = 1; second <= 60; second++) {
        for (int i = 0; i < 2000; i++)
            refuse(&folds, "a", i % 2 ? i % 40 : (int)second * 2000 + i, second * SECOND, &flood);
        folds_flush(&folds, FOLDS_DUE, second * SECOND, write_row, &flood);
    }
    folds_flush(&folds, FOLDS_ALL, MINUTE, write_row, &flood);
    refuse(&folds, "b", 1, MINUTE, &other);
    assert_int_equal(flood.events, 60 * 2000);
    assert_in_range(flood.rows, 500, 500 + 30);
    assert_true(folds.kinds.count < 100);
    assert_int_equal(other.rows, 1);
    folds_release(&folds);
}

TEST(a_lasting_flood_takes_a_row_a_minute_and_keeps_its_details)
{
    struct folds folds = default_folds();
    struct written written = {0};

    for (uint64_t now = SECOND; now <= DAY; now += SECOND) {
        refuse(&folds, "a", 1, now, &written);
        folds_flush(&folds, FOLDS_DUE, now, write_row, &written);
    }
    folds_flush(&folds, FOLDS_DUE, DAY + MINUTE, write_row, &written);
    assert_int_equal(written.events, DAY / SECOND);
    assert_in_range(written.rows, DAY / MINUTE, DAY / MINUTE + 2 * FOLD_AFTER);
    assert_int_equal(written.coarse_rows, 0);
    folds_release(&folds);
}

TEST(a_quota_limits_one_sandbox_alone_and_counts_length)
{
    static const char target[4 * ROW_UNIT];
    const struct value long_row[ROW_FIELDS] = {
        [ROW_TARGET] = text_value((struct slice){target, sizeof(target)})};
    struct quota quota = {0};

    quota_configure(&quota, &(struct audit_config){.max_size = 4 * 10 * ROW_UNIT, .max_age = DAY});
    for (int i = 0; i < 6; i++)
        assert_int_equal(quota_admit(&quota, SLICE("a"), SLICE("default"), SECOND), 0);
    quota_charge_length(&quota, SLICE("a"), SLICE("default"), long_row, true);

    uint64_t wait = quota_admit(&quota, SLICE("a"), SLICE("default"), SECOND) * SECOND;

    assert_int_not_equal(wait, 0);
    assert_int_equal(quota_admit(&quota, SLICE("b"), SLICE("default"), SECOND), 0);
    assert_int_equal(quota_admit(&quota, SLICE(""), SLICE("default"), SECOND), 0);
    assert_int_equal(quota_admit(&quota, SLICE("a"), SLICE("default"), SECOND + wait), 0);
    assert_int_not_equal(quota_admit(&quota, SLICE("a"), SLICE("default"), SECOND + wait), 0);
    quota_release(&quota);
}

TEST(a_sandbox_that_never_stops_gets_under_half_of_the_log)
{
    const struct audit_config config = {.max_size = 1 << 24, .max_age = DAY};
    struct folds folds = {refusal_allowance(&config)};
    struct quota quota = {0};
    struct written written = {0};

    quota_configure(&quota, &config);
    for (uint64_t now = SECOND; now <= config.max_age; now += SECOND) {
        while (quota_admit(&quota, SLICE("a"), SLICE("default"), now) == 0)
            written.rows++;
        refuse(&folds, "a", (int)(now / SECOND), now, &written);
        folds_flush(&folds, FOLDS_DUE, now, write_row, &written);
    }
    assert_in_range(written.rows * ROW_UNIT, config.max_size / 4, config.max_size / 2);
    quota_release(&quota);
    folds_release(&folds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_refusals_become_one_count),
        cmocka_unit_test(a_varied_flood_is_bounded_loses_no_count_and_spares_others),
        cmocka_unit_test(a_lasting_flood_takes_a_row_a_minute_and_keeps_its_details),
        cmocka_unit_test(a_quota_limits_one_sandbox_alone_and_counts_length),
        cmocka_unit_test(a_sandbox_that_never_stops_gets_under_half_of_the_log),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
