#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/net/address_class.h"

static void expect(enum address_class class, const char *const *addresses)
{
    for (; *addresses; addresses++) {
        struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};
        int family = strchr(*addresses, ':') ? AF_INET6 : AF_INET;

        assert_true(inet_pton(family, *addresses, &address.s6_addr[family == AF_INET ? 12 : 0]));
        if (address_classify(&address, family) != class)
            fail_msg("%s is not of class %d", *addresses, class);
    }
}

#define EXPECT(class, ...) expect(class, (const char *const[]){__VA_ARGS__, NULL})

static void the_neighbours_of_each_range_are_public(void **state)
{
    (void)state;
    EXPECT(ADDRESS_PUBLIC, "1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
           "126.255.255.255", "128.0.0.0", "169.253.255.255", "169.255.0.0", "172.15.255.255",
           "172.32.0.0", "192.167.255.255", "192.169.0.0", "198.17.255.255", "198.20.0.0",
           "223.255.255.255", "2001:200::1", "2003::1", "2606:4700::1");
}

static void documentation_ranges_are_public(void **state)
{
    (void)state;
    EXPECT(ADDRESS_PUBLIC, "192.0.2.1", "198.51.100.2", "203.0.113.9", "2001:db8:1::2", "3fff::1");
}

static void loopback_and_site_ranges_are_private(void **state)
{
    (void)state;
    EXPECT(ADDRESS_PRIVATE, "127.0.0.1", "127.255.255.254", "10.0.0.0", "10.255.255.255",
           "172.16.0.0", "172.31.255.255", "192.168.1.1", "100.64.0.0", "100.127.255.255",
           "198.19.0.1", "192.0.0.192", "240.0.0.1", "::1", "fc00::1", "fdff::1", "fec0::1");
}

static void ipv4_inside_ipv6_is_never_public(void **state)
{
    (void)state;
    EXPECT(ADDRESS_PRIVATE, "::ffff:127.0.0.1", "::ffff:198.51.100.2", "::198.51.100.2",
           "::ffff:0:10.0.0.1", "64:ff9b::198.51.100.2", "64:ff9b:1::10.0.0.1",
           "2002:c633:6402::", "2002:7f00:1::", "2001:0:c633:6402::1");
}

static void link_local_is_forbidden_in_every_wrapping(void **state)
{
    (void)state;
    EXPECT(ADDRESS_FORBIDDEN, "169.254.0.0", "169.254.169.254", "fe80::1", "febf::1",
           "::ffff:169.254.169.254", "::169.254.169.254", "64:ff9b::169.254.169.254",
           "64:ff9b:1::169.254.169.254", "2002:a9fe:a9fe::");
}

static void metadata_and_what_names_no_host_are_forbidden(void **state)
{
    (void)state;
    EXPECT(ADDRESS_FORBIDDEN, "100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd20:ce::254",
           "0.0.0.0", "0.1.2.3", "::", "::ffff:0.0.0.0", "224.0.0.1", "239.255.255.255",
           "255.255.255.255", "ff02::1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_neighbours_of_each_range_are_public),
        cmocka_unit_test(documentation_ranges_are_public),
        cmocka_unit_test(loopback_and_site_ranges_are_private),
        cmocka_unit_test(ipv4_inside_ipv6_is_never_public),
        cmocka_unit_test(link_local_is_forbidden_in_every_wrapping),
        cmocka_unit_test(metadata_and_what_names_no_host_are_forbidden),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
