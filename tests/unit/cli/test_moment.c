#include "cli/audit/moment.h"
#include "common/base/clock.h"
#include "tests/unit/unit.h"

#define NOON (1769860800 * SECOND) /* 2026-01-31T12:00:00Z */

TEST(each_way_of_writing_a_time_is_read)
{
    static const struct {
        const char *text;
        uint64_t moment;
    } cases[] = {
        {"90m", NOON - 90 * MINUTE},
        {"30000d", 1},
        {"2026-01-31", NOON - 12 * HOUR},
        {"2026-01-31 12:00", NOON},
        {"2026-01-31T12:00:01.25Z", NOON + 1250 * MSEC},
        {"2026-01-31T14:00:00+02:00", NOON},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint64_t moment = 0;

        assert_int_equal(moment_parse(cases[i].text, NOON, &moment), 0);
        assert_int_equal(moment, cases[i].moment);
    }
}

TEST(what_would_be_a_guess_is_refused)
{
    static const char *const texts[] = {
        "", "90", "yesterday", "2026-02-30", "31/01/26", "2026-01-31T", "2026-01-31 12:00 pm"};

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_int_equal(moment_parse(texts[i], NOON, &(uint64_t){0}), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_of_writing_a_time_is_read),
        cmocka_unit_test(what_would_be_a_guess_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
