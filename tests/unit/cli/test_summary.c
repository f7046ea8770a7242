#include "cli/runs/summary.h"
#include "tests/unit/unit.h"

#define CONFIG                                                                                     \
    "version: 1\n"                                                                                 \
    "providers: {llm: {url: 'https://llm.test'}, crm: {url: 'https://crm.test'}}\n"                \
    "profiles: {build: {providers: [llm]}}\n"                                                      \
    "operators: {ci: {company: c, tenant_user: u, agent_profile: build, environment: production}}"

static char *summarise(const char *report_text)
{
    AUTO(json_decref) json_t *report = json_loads(report_text, 0, NULL);
    AUTO(config_free) struct config *config = NULL;
    const struct layout layout = {.dir = "/srv/my tower", .config = "tower.yaml"};
    struct error error;
    char *printed = NULL;
    size_t len;
    FILE *stream = open_memstream(&printed, &len);

    assert_non_null(report);
    assert_int_equal(config_parse("/t.yaml", SLICE(CONFIG), &config, &error), 0);
    summary_print(stream, report,
                  &(struct summary_context){&layout, config->operators, "abc", config});
    fclose(stream);
    return printed;
}

static void expect_summary(const char *report_text, const char *expected)
{
    AUTO(free) char *printed = summarise(report_text);

    if (!*expected || !strstr(printed, expected))
        assert_string_equal(printed, expected);
}

static void expect_without(const char *report_text, const char *unwanted)
{
    AUTO(free) char *printed = summarise(report_text);

    assert_true(*printed);
    assert_null(strstr(printed, unwanted));
}

#define REFUSAL(fields) "{\"refusals\": [{" fields "}]}"
#define NOT_ALLOWED(host, port)                                                                    \
    REFUSAL("\"reason\": \"host_not_allowed\", \"host\": \"" host "\", \"port\": " #port)

TEST(a_clean_run_prints_nothing)
{
    expect_summary("{}", "");
    expect_summary("{\"refusals\": [], \"hidden\": [], \"hosts\": [{\"host\": \"llm.test\"}]}", "");
}

TEST(each_refusal_has_its_fix)
{
    expect_summary(NOT_ALLOWED("example.org", 443),
                   "sudo tower --dir '/srv/my tower' allow example.org --operator ci --for 1h\n");
    expect_summary(NOT_ALLOWED("2001:db8::1", 80), " allow '[2001:db8::1]:80' ");
    expect_summary(REFUSAL("\"reason\": \"credential_missing\", \"provider\": \"llm\""),
                   " secret set llm --operator ci\n");
    expect_summary(REFUSAL("\"reason\": \"budget_exceeded\""), "profiles.build.limits");
    expect_summary(NOT_ALLOWED("localhost", 22), "--for 1h --private --no-tls\n");
    expect_summary(REFUSAL("\"reason\": \"private_address\", \"path\": \"connect\", "
                           "\"host\": \"wiki.test\", \"port\": 443"),
                   " allow wiki.test --operator ci --for 1h --private\n");
    expect_without(NOT_ALLOWED("fe80::1", 443), "fix:");
}

TEST(a_providers_host_is_sent_to_its_route)
{
    expect_summary(NOT_ALLOWED("llm.test", 443), "fix: give the client the base URL");
    expect_summary(NOT_ALLOWED("crm.test", 80), "fix: add crm to profiles.build.providers");
    expect_without(NOT_ALLOWED("llm.test", 443), " allow ");
}

TEST(what_was_called_unasked_stays_out)
{
#define UNASKED(fields) "{\"unasked\": [\"*.stats.test\"], \"refusals\": [{" fields "}]}"
    expect_summary(UNASKED("\"host\": \"a.stats.test\""), "");
    expect_summary(UNASKED("\"host\": \"stats.test\""), "stats.test");
    expect_summary(UNASKED("\"host\": \"a.stats.test\", \"provider\": \"llm\""), "provider llm");
}

#define KEPT_ASIDE(path)                                                                           \
    "{\"workdir\": \"/w\", \"disarmed\": [{\"path\": \"" path "\", \"kept\": \"/s\"}]}"

TEST(what_happened_to_files_is_named)
{
    expect_summary("{\"hidden\": [{\"path\": \"/w/my .env\"}], \"more_hidden\": 2}",
                   "/w/my .env and 2 more. To share one: --ro '/w/my .env'\n");
    expect_summary("{\"kept_elsewhere\": [{\"path\": \"/h/a\", \"kept\": \"/s/a\"}]}",
                   "/h/a  is in /s/a\n");
    expect_summary("{\"disarmed\": [{\"path\": \"/w/x\", \"what\": \"a hook\", \"kept\": \"/s\"}]}",
                   "/w/x  a hook\n    kept as /s\n");
    expect_summary(KEPT_ASIDE("/w/.mcp.json"), "--rw /w/.mcp.json\n");
    expect_without(KEPT_ASIDE("/w/.git/config"), "--rw");
    expect_without(KEPT_ASIDE("/elsewhere/.mcp.json"), "--rw");
    expect_summary("{\"refused_user_namespaces\": true}", "user namespace");
    expect_summary("{\"limits\": [{\"limit\": \"tmp\", \"value\": 16777216}]}", "tmp (16 MiB)");
}

TEST(the_runtimes_words_stay_text)
{
    expect_without(NOT_ALLOWED("a';id;'", 443), "fix:");
    expect_summary("{\"hidden\": [{\"path\": \"/a';id;'\"}]}", " --ro '/a'\\'';id;'\\'''\n");
    expect_summary("{\"drops\": [{\"protocol\": \"raw\", \"comm\": \"\\u001b[2J\\n\"}]}",
                   "  raw from \\x1b[2J\\x0a  dropped by the kernel\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clean_run_prints_nothing),
        cmocka_unit_test(each_refusal_has_its_fix),
        cmocka_unit_test(a_providers_host_is_sent_to_its_route),
        cmocka_unit_test(what_was_called_unasked_stays_out),
        cmocka_unit_test(what_happened_to_files_is_named),
        cmocka_unit_test(the_runtimes_words_stay_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
