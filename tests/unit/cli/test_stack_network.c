#include "cli/stack/network.h"

#include "common/base/memory.h"
#include "common/config/config.h"
#include "tests/unit/unit.h"

static int parse_network(const char *network, struct config **config, struct error *error)
{
    AUTO(free) char *text = xasprintf("version: 1\nstack: {network: %s}\n", network);

    return config_parse("/tower.yaml", slice_of(text), config, error);
}

TEST(follows_the_configured_network)
{
    AUTO(config_free) struct config *config = NULL;
    struct error error;

    assert_int_equal(parse_network("192.168.252.0/22", &config, &error), 0);
    assert_string_equal(network_gateway(&config->stack).text, "192.168.253.2:8470");

    AUTO(json_decref) json_t *pin = network_bridge_pin(&config->stack, AGENTNET);
    AUTO(free) char *text = json_dumps(pin, JSON_COMPACT);
    assert_string_equal(text, "{\"bridge\":\"tower-agent\","
                              "\"flows\":[\"192.168.253.128/25,192.168.253.2,8470\","
                              "\"192.168.253.128/25,192.168.253.2,53/udp\"]}");
}

TEST(refuses_any_other_network)
{
    static const char *const bad[] = {"10.0.0.0", "10.0.0.0/24", "10.0.1.0/22", "10.0.0.1/22",
                                      "10.0/22",  "'fd00::/22'", "/22"};

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct config *config;
        struct error error;

        assert_int_equal(parse_network(bad[i], &config, &error), -EINVAL);
        assert_contains(error.message, "must be an IPv4 /22");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_configured_network),
        cmocka_unit_test(refuses_any_other_network),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
