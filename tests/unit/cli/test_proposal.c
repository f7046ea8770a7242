#include "cli/policy/proposal.h"
#include "tests/unit/unit.h"

static const char configuration[] =
    "version: 1\n"
    "profiles: {both: , lone: }\n"
    "operators:\n"
    "  live: {company: c, tenant_user: u, agent_profile: both, environment: production}\n"
    "  trial: {company: c, tenant_user: u, agent_profile: both, environment: sandbox}\n"
    "  solo: {company: c, tenant_user: u, agent_profile: lone, environment: production}\n";

struct wish {
    const char *operator_name, *section, *rule, *caveat;
};

static void check(const struct wish *wishes, const char *expected)
{
    AUTO(config_free) struct config *config = NULL;
    AUTO(json_decref) json_t *proposals = json_array();
    AUTO(buffer_release) struct buffer text = {0};
    struct error error;

    assert_int_equal(config_parse("/t.yaml", slice_of(configuration), &config, &error), 0);
    for (const struct wish *wish = wishes; wish->section; wish++)
        json_array_append_new(
            proposals,
            proposal_new(config_operator(config, slice_of(wish->operator_name)), wish->section,
                         json_loads(wish->rule, JSON_DECODE_ANY, NULL), wish->caveat));
    proposals_condense(proposals, config);
    proposals_to_yaml(proposals, config, &text);
    assert_string_equal(buffer_string(&text), expected);
}

#define HOST(name, port) "connect", "{\"host\": \"" name "\", \"port\": [" #port "]}"
#define CALL(method, path)                                                                         \
    "providers", "{\"name\": \"api\", \"methods\": [\"" method "\"], \"paths\": [\"" path "\"]}"

TEST(hosts_merge_by_environment_and_port)
{
    check((const struct wish[]){{"live", HOST("a.test", 443)},
                                {"trial", HOST("a.test", 443)},
                                {"trial", HOST("b.test", 8443)},
                                {"trial", HOST("b.test", 80)},
                                {"live", HOST("b.test", 81)},
                                {"solo", HOST("2001:db8::1", 443)},
                                {"solo", HOST("null", 443), "Mind:"},
                                {0}},
          "profiles:\n"
          "  both:\n"
          "    connect:\n"
          "      - a.test\n"
          "      - {host: b.test, port: [80, 8443], environments: [sandbox]}\n"
          "      - {host: b.test, port: 81, environments: [production]}\n"
          "  lone:\n"
          "    connect:\n"
          "      - \"2001:db8::1\"\n"
          "      # Mind:\n"
          "      # - \"null\"\n");
}

TEST(calls_merge_only_where_no_new_pair_is_allowed)
{
    check((const struct wish[]){{"solo", CALL("PUT", "/b")},
                                {"solo", CALL("GET", "/b")},
                                {"solo", CALL("GET", "/a")},
                                {"solo", CALL("PUT", "/a")},
                                {"solo", CALL("GET", "/c")},
                                {"solo", CALL("GET", "/c")},
                                {"solo", "region_api", "true"},
                                {0}},
          "profiles:\n"
          "  lone:\n"
          "    region_api: true\n"
          "    providers:\n"
          "      - {name: api, methods: [GET, PUT], paths: [\"/a\", \"/b\"]}\n"
          "      - {name: api, methods: [GET], paths: [\"/c\"]}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_merge_by_environment_and_port),
        cmocka_unit_test(calls_merge_only_where_no_new_pair_is_allowed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
