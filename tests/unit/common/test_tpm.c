#include "common/keys/tpm.h"

#include "tests/unit/unit.h"

TEST(sets_of_pcrs_have_one_spelling)
{
    static const char *const same[] = {"7+11", "11,7", " 7 + 11 ", "7+7+11"};
    struct error error;
    uint32_t pcrs;

    for (size_t i = 0; i < ARRAY_LEN(same); i++) {
        assert_int_equal(tpm_parse_pcrs(same[i], &pcrs, &error), 0);
        assert_string_equal(tpm_format_pcrs(pcrs).text, "7+11");
    }
    assert_contains(tpm_format_pcrs((1U << TPM_PCR_COUNT) - 1).text, "+22+23");
}

TEST(anything_else_is_refused)
{
    static const char *const bad[] = {"", "7+", "+7", "24", "7 11", "-1", "seven", "7-11"};
    struct error error;
    uint32_t pcrs;

    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(tpm_parse_pcrs(bad[i], &pcrs, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_of_pcrs_have_one_spelling),
        cmocka_unit_test(anything_else_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
