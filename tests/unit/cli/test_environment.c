#include "cli/base/environment.h"
#include "tests/unit/unit.h"

#define CONFIGURATION                                                                              \
    "version: 1\n"                                                                                 \
    "providers:\n"                                                                                 \
    "  openai: {preset: openai, env: {OPENAI_API_KEY: '{\"k\": \"{token}\"}', no_proxy: all}}\n"   \
    "  second: {preset: openai}\n"                                                                 \
    "  pay: {preset: stripe}\n"                                                                    \
    "  3d-api: {url: 'https://a.test'}\n"                                                          \
    "  hub: {preset: github-git}\n"                                                                \
    "  lab: {preset: github-git, url: 'https://lab.test/group'}\n"                                 \
    "  anthropic: {preset: anthropic}\n"                                                           \
    "profiles: {p: {providers: [openai, second, pay, 3d-api, hub, lab]}}\n"                        \
    "operators: {o: {company: c, tenant_user: u, agent_profile: p, environment: production}}\n"

#define OWN_NAMES                                                                                  \
    "localhost,127.0.0.1,::1,gateway,.gateway,sandbox,.localhost,0.0.0.0,127.0.0.2,127.0.1.1,"     \
    "127.0.0.0/8,::,[::],[::1]"

static struct environment build(const char *gateway)
{
    AUTO(config_free) struct config *config = NULL;
    struct environment environment = {0};
    struct error error;

    if (config_parse("/t.yaml", SLICE(CONFIGURATION), &config, &error) < 0)
        fail_msg("%s", error.message);
    environment_set(&environment, "HOME", "/home");
    environment_set(&environment, "http_proxy", "stale");
    environment_add_access(&environment, config, config->operators,
                           &(struct runtime_access){gateway, "twr_a"});
    return environment;
}

TEST(each_allowed_provider_gets_its_variables)
{
    static const char *const expected[][2] = {
        {"HOME", "/home"},
        {"TOWER_GATEWAY", "http://127.0.0.1:9"},
        {"NAIVE_RUNTIME_TOKEN", "twr_a"},
        {"http_proxy", "http://tower:twr_a@127.0.0.1:9"},
        {"no_proxy", OWN_NAMES},
        {"OPENAI_BASE_URL", "http://127.0.0.1:9/proxy/openai/v1"},
        {"OPENAI_API_KEY", "{\"k\": \"twr_a\"}"},
        {"SECOND_BASE_URL", "http://127.0.0.1:9/proxy/second"},
        {"STRIPE_API_BASE", "http://pay.gateway:9"},
        {"_3D_API_API_KEY", "twr_a"},
        {"GIT_CONFIG_COUNT", "7"},
        {"GIT_CONFIG_VALUE_2", "git@github.com:"},
        {"GIT_CONFIG_KEY_6", "url.http://lab.test/group/.insteadOf"},
        {"GIT_CONFIG_VALUE_6", "https://lab.test/group/"},
    };
    AUTO(environment_release) struct environment environment = build("127.0.0.1:9");

    for (size_t i = 0; i < ARRAY_LEN(expected); i++)
        assert_string_equal(environment_get(&environment, expected[i][0]) ?: "", expected[i][1]);
    assert_null(environment_get(&environment, "ANTHROPIC_API_KEY"));
    assert_null(environment.entries[environment.count]);
}

TEST(no_proxy_names_the_gateway_without_its_port)
{
    AUTO(environment_release) struct environment environment = build("[fd00::2]:9");

    assert_string_equal(environment_get(&environment, "NO_PROXY"), OWN_NAMES ",fd00::2");
    assert_string_equal(environment_get(&environment, "STRIPE_PORT"), "9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allowed_provider_gets_its_variables),
        cmocka_unit_test(no_proxy_names_the_gateway_without_its_port),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
