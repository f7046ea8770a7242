#include "cli/run/summary.h"
#include "tests/unit/unit.h"

static void expect_summary(const char *findings_text, const char *expected)
{
    AUTO(json_decref) json_t *findings = json_loads(findings_text, 0, NULL);
    AUTO(free) char *printed = NULL;
    size_t len;
    FILE *stream = open_memstream(&printed, &len);
    const struct operator_config who = {.name = "ci",
                                        .profile = &(struct profile){.name = "build"}};
    const struct layout layout = {.dir = "/srv/my tower", .config = "tower.yaml"};

    assert_non_null(findings);
    summary_print(stream, findings, &(struct summary_context){&layout, &who, "abc"});
    fclose(stream);
    if (!*expected || !strstr(printed, expected))
        assert_string_equal(printed, expected);
}

#define REFUSAL(fields) "{\"refusals\": [{" fields "}]}"
#define NOT_ALLOWED(host, port)                                                                    \
    REFUSAL("\"reason\": \"host_not_allowed\", \"host\": \"" host "\", \"port\": " #port)

TEST(a_clean_run_prints_nothing)
{
    expect_summary("{}", "");
    expect_summary("{\"refusals\": [], \"drops\": []}", "");
}

TEST(each_refusal_has_its_fix)
{
    setenv("SUDO_UID", "1000", true);
    expect_summary(NOT_ALLOWED("example.org", 443),
                   "sudo tower --dir '/srv/my tower' allow example.org --operator ci --for 1h\n");
    expect_summary(NOT_ALLOWED("2001:db8::1", 80), " allow '[2001:db8::1]:80' ");
    expect_summary(REFUSAL("\"reason\": \"credential_missing\", \"provider\": \"llm\""),
                   " secret set llm --operator ci\n");
    expect_summary(REFUSAL("\"reason\": \"budget_exceeded\""), "profiles.build.limits");
}

TEST(the_runtimes_words_stay_text)
{
    expect_summary(NOT_ALLOWED("a';id;'", 443), " allow 'a'\\'';id;'\\''' ");
    expect_summary("{\"drops\": [{\"protocol\": \"raw\", \"comm\": \"\\u001b[2J\\n\"}]}",
                   "  raw from \\x1b[2J\\x0a  dropped by the kernel\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clean_run_prints_nothing),
        cmocka_unit_test(each_refusal_has_its_fix),
        cmocka_unit_test(the_runtimes_words_stay_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
