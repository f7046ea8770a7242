#include "agent/base/flow.h"
#include "tests/unit/unit.h"

TEST(flows_are_printed_in_one_spelling)
{
    static const char *const cases[][2] = {
        {"10.0.0.0/8,10.1.2.3,443", "10.0.0.0/8,10.1.2.3,443"},
        {"10.1.2.3/32,any,53/udp", "10.1.2.3,any,53/udp"},
        {"any,any,any/tcp", "any,any,any"},
        {"0.0.0.0/0,any,1", "0.0.0.0/0,any,1"},
        {"2000::/3,8000::/1,1", "2000::/3,8000::/1,1"},
        {"2001:DB8::/33,[::1],65535", "2001:db8::/33,::1,65535"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_release) struct buffer text = {0};
        struct tower_flow flow;
        struct error error;

        assert_int_equal(flow_parse(cases[i][0], &flow, &error), 0);
        flow_format(&text, &flow);
        assert_string_equal(buffer_string(&text), cases[i][1]);
    }
}

TEST(a_bad_flow_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"10.0.0.1,10.0.0.2", "FROM,TO,PORT"}, {"any,any,0", "FROM,TO,PORT"},
        {"any,any,65536", "FROM,TO,PORT"},     {"any,any,53/icmp", "FROM,TO,PORT"},
        {"10.0.0.5/8,any,1", "host bits"},     {"10.0.0.0/33,any,1", "host bits"},
        {"example.org,any,1", "numeric"},      {"10.0.0.1,::1,1", "mixes"},
        {"any,::/0,1", "all of IPv4"},         {"::/64,any,1", "all of IPv4"},
    };
    struct tower_flow flow;
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(flow_parse(cases[i][0], &flow, &error), -EINVAL);
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(a_mapped_peer_is_its_ipv4_peer)
{
    struct tower_flow plain, mapped;
    struct error error;

    assert_int_equal(flow_parse_peer("192.0.2.1:443", &plain, &error), 0);
    assert_int_equal(flow_parse_peer("[::ffff:192.0.2.1]:443", &mapped, &error), 0);
    assert_memory_equal(&plain, &mapped, sizeof(plain));
    assert_int_equal(flow_family(&mapped), AF_INET);
    assert_int_equal(flow_parse_peer("[::]:443", &plain, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flows_are_printed_in_one_spelling),
        cmocka_unit_test(a_bad_flow_is_refused_with_its_cause),
        cmocka_unit_test(a_mapped_peer_is_its_ipv4_peer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
