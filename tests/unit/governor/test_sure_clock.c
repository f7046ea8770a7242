#include "common/base/clock.h"
#include "governor/store/sure_clock.h"
#include "tests/unit/unit.h"

#define START (20000 * DAY)

TEST(a_jump_that_is_undone_is_never_seen)
{
    struct sure_clock clock = {0};

    assert_int_equal(sure_clock_read(&clock, START, SECOND), START);
    assert_int_equal(sure_clock_read(&clock, START + 100 * DAY, 5 * SECOND), START + 4 * SECOND);
    assert_int_equal(sure_clock_read(&clock, START + 9 * SECOND, 10 * SECOND), START + 9 * SECOND);
}

TEST(a_jump_is_believed_after_a_day_and_only_as_far_as_it_held_throughout)
{
    struct sure_clock clock = {0};

    sure_clock_read(&clock, START, HOUR);
    assert_int_equal(sure_clock_read(&clock, START + HOUR + 7 * DAY, 2 * HOUR), START + HOUR);
    assert_int_equal(sure_clock_read(&clock, START + 500 * DAY, HOUR + DAY), START + 8 * DAY);
}

TEST(a_restart_into_the_future_is_a_jump)
{
    struct sure_clock stored = {.time = START};

    assert_int_equal(sure_clock_read(&stored, START + 100 * DAY, SECOND), START);
}

TEST(it_is_never_ahead_of_the_wall)
{
    struct sure_clock clock = {.time = START};

    assert_int_equal(sure_clock_read(&clock, START - DAY, SECOND), START - DAY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jump_that_is_undone_is_never_seen),
        cmocka_unit_test(a_jump_is_believed_after_a_day_and_only_as_far_as_it_held_throughout),
        cmocka_unit_test(a_restart_into_the_future_is_a_jump),
        cmocka_unit_test(it_is_never_ahead_of_the_wall),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
