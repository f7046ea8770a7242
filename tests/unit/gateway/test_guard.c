#include "gateway/upstream/guard.h"

#include "tests/unit/unit.h"

static enum address_class classify(const char *address, const char *listener)
{
    union socket_address target, own[2] = {0};
    struct error error;

    assert_int_equal(socket_address_parse(address, &target, &error), 0);
    assert_int_equal(socket_address_parse(listener, &own[1], &error), 0);
    return guard_classify(&target, own, ARRAY_LEN(own));
}

TEST(a_listener_is_forbidden_at_its_address_and_port_alone)
{
    assert_int_equal(classify("127.0.0.1:8470", "127.0.0.1:8470"), ADDRESS_FORBIDDEN);
    assert_int_equal(classify("[::ffff:127.0.0.1]:8470", "127.0.0.1:8470"), ADDRESS_FORBIDDEN);
    assert_int_equal(classify("192.0.2.1:8470", "192.0.2.1:8470"), ADDRESS_FORBIDDEN);
    assert_int_equal(classify("127.0.0.1:8471", "127.0.0.1:8470"), ADDRESS_PRIVATE);
    assert_int_equal(classify("127.0.0.2:8470", "127.0.0.1:8470"), ADDRESS_PRIVATE);
}

TEST(a_wildcard_listener_is_forbidden_at_every_address_of_this_host)
{
    assert_int_equal(classify("127.9.9.9:8470", "0.0.0.0:8470"), ADDRESS_FORBIDDEN);
    assert_int_equal(classify("127.0.0.1:8470", "[::]:8470"), ADDRESS_FORBIDDEN);
    assert_int_equal(classify("[::1]:8470", "[::]:8470"), ADDRESS_FORBIDDEN);
    assert_int_equal(classify("192.0.2.1:8470", "0.0.0.0:8470"), ADDRESS_PUBLIC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listener_is_forbidden_at_its_address_and_port_alone),
        cmocka_unit_test(a_wildcard_listener_is_forbidden_at_every_address_of_this_host),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
