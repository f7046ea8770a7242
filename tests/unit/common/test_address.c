#include "common/net/address.h"
#include "tests/unit/unit.h"

TEST(a_host_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"API.test.:443", "api.test:443"},          {"api.test", "api.test:80"},
        {"[2001:DB8:0:0::1]:8", "[2001:db8::1]:8"}, {"[::ffff:192.0.2.1]:1", "192.0.2.1:1"},
        {"192.0.2.1.:65535", "192.0.2.1:65535"},    {"_x.1a.test:1", "_x.1a.test:1"},
    };
    struct host host;
    uint16_t port;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(host_port_parse(slice_of(cases[i][0]), 80, &host, &port), 0);
        assert_string_equal(host_port_format(host.name, port).text, cases[i][1]);
    }
}

TEST(doubtful_hosts_are_refused)
{
    static const char *const cases[] = {
        "",
        ":1",
        "a.test:",
        "a.test:0",
        "a.test:65536",
        "a.test:1:2",
        "[a.test]:1",
        "[192.0.2.1]:1",
        "[::1",
        "[::1]x",
        "::1",
        "[fe80::1%lo]:1",
        "a..test:1",
        "a.test..:1",
        ".a.test:1",
        "a b:1",
        "2130706433:1",
        "0x7f.1:1",
        "127.1:1",
        "010.0.0.1:1",
        "a.0X1F:1",
        "u@a.test:1",
        "a.test/:1",
        "\xc3\xa4.test:1",
    };
    char long_label[80] = {0};
    struct host host;
    uint16_t port;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (host_port_parse(slice_of(cases[i]), 80, &host, &port) == 0)
            fail_msg("accepted \"%s\"", cases[i]);
    assert_int_equal(host_parse(SLICE("a.test\0.b.test"), &host), -EINVAL);
    assert_int_equal(host_port_parse(SLICE("a.test"), 0, &host, &port), -EINVAL);
    assert_int_equal(host_parse(slice_of(memset(long_label, 'a', 63)), &host), 0);
    assert_int_equal(host_parse(slice_of(memset(long_label, 'a', 64)), &host), -EINVAL);
}

TEST(socket_addresses_are_numeric)
{
    union socket_address address;
    struct error error;

    assert_int_equal(socket_address_parse("[::1]:8470", &address, &error), 0);
    assert_string_equal(socket_address_format(&address).text, "[::1]:8470");
    assert_int_equal(socket_address_parse("127.0.0.1:1", &address, &error), 0);
    assert_int_equal(address.any.sa_family, AF_INET);
    assert_int_equal(socket_address_parse("localhost:1", &address, &error), -EINVAL);
    assert_contains(error.message, "numeric");
}

TEST(urls_come_apart)
{
    struct error error;
    struct url url;

    assert_int_equal(url_parse(SLICE("HTTPS://A.test:443/x/y?z=/"), &url, &error), 0);
    assert_true(url.tls);
    assert_string_equal(url_authority(&url).text, "a.test");
    assert_slice_equal(url.path, "/x/y");
    assert_slice_equal(url.query, "z=/");

    assert_int_equal(url_parse(SLICE("http://[::1]:443?q"), &url, &error), 0);
    assert_string_equal(url_authority(&url).text, "[::1]:443");
    assert_slice_equal(url.path, "");

    assert_int_equal(url_parse(SLICE("a.test/x"), &url, &error), -EINVAL);
    assert_int_equal(url_parse(SLICE("https://a.test/#x"), &url, &error), -EINVAL);
    assert_int_equal(url_parse(SLICE("https://u:hunter2@a.test/"), &url, &error), -EINVAL);
    assert_null(strstr(error.message, "hunter2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_has_one_spelling),
        cmocka_unit_test(doubtful_hosts_are_refused),
        cmocka_unit_test(socket_addresses_are_numeric),
        cmocka_unit_test(urls_come_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
