/* A query is read as c-ares reads it, and c-ares finds in the answer what was put there. */
#define CARES_NO_DEPRECATED /* Debian 12 has nothing newer. */
#include <ares.h>
#include <ctype.h>

#include "gateway/dns/message.h"
#include "tests/fuzz/property.h"

#define HEADER_LEN 12
#define PLAIN_ANSWER_MAX 512 /* RFC 1035 section 2.3.4 */

static void check_name(struct slice message, const struct dns_query *query)
{
    const unsigned char *bytes = (const unsigned char *)message.ptr;
    char *name;
    long len;

    REQUIRE(ares_expand_name(bytes + HEADER_LEN, bytes, (int)message.len, &name, &len) ==
            ARES_SUCCESS);
    REQUIRE((size_t)len + 4 == query->question.len);
    REQUIRE(strchr(query->name, '?') || strcasecmp(name, query->name) == 0);
    ares_free_string(name);
    for (const char *at = query->name; *at; at++)
        REQUIRE(islower(*at) || isdigit(*at) || strchr("-_.?", *at));
}

static void check_record(struct slice answer, const struct dns_query *query,
                         const struct in6_addr *address)
{
    const unsigned char *bytes = (const unsigned char *)answer.ptr;
    struct ares_addrttl v4;
    struct ares_addr6ttl v6;
    int count = 1;

    if (query->type == DNS_TYPE_A) {
        REQUIRE(ares_parse_a_reply(bytes, (int)answer.len, NULL, &v4, &count) == ARES_SUCCESS);
        REQUIRE(count == 1 && v4.ipaddr.s_addr == address->s6_addr32[3]);
    } else if (query->type == DNS_TYPE_AAAA) {
        REQUIRE(ares_parse_aaaa_reply(bytes, (int)answer.len, NULL, &v6, &count) == ARES_SUCCESS);
        REQUIRE(count == 1 && memcmp(&v6.ip6addr, address, sizeof(*address)) == 0);
    } else {
        REQUIRE(answer.len == HEADER_LEN + query->question.len);
    }
}

static bool check(struct slice input)
{
    const struct in6_addr v4 = {.s6_addr = {[10] = 0xff, 0xff, 240, 1, 2, 3}};
    const struct in6_addr v6 = {.s6_addr = {0xfd, [15] = 7}};
    AUTO(buffer_release) struct buffer answer = {0};
    struct dns_query query, again;
    struct host host;
    int code = dns_query_read(input, &query);

    REQUIRE(code == dns_query_read(slice_head(input, DNS_QUERY_MAX), &again));
    if (code < 0)
        return false;

    const struct in6_addr *address = code ? NULL : query.type == DNS_TYPE_A ? &v4 : &v6;

    dns_answer_write(&answer, &query, code, address);
    REQUIRE(buffer_len(&answer) <= PLAIN_ANSWER_MAX);
    REQUIRE(slice_starts_with(buffer_slice(&answer), slice_head(input, 2)));
    REQUIRE(dns_query_read(buffer_slice(&answer), &again) == -EBADMSG);
    if (code)
        return false;
    check_name(input, &query);
    if (host_parse(slice_of(query.name), &host) == 0)
        check_record(buffer_slice(&answer), &query, address);
    return true;
}

static void add_query(seed_sink add, const char *name, int type, int udp_size)
{
    unsigned char *bytes;
    int len;

    REQUIRE(ares_create_query(name, 1, type, 7, true, &bytes, &len, udp_size) == ARES_SUCCESS);
    add((struct slice){(const char *)bytes, len});
    ares_free_string(bytes);
}

static void seed(seed_sink add)
{
    char longest[HOST_MAX + 1] = "";

    for (size_t i = 0; i < HOST_MAX; i++)
        longest[i] = i % 64 == 63 ? '.' : 'x';
    add_query(add, "Packages.example.net", DNS_TYPE_A, 0);
    add_query(add, "a\\.b.example", DNS_TYPE_AAAA, 1232);
    add_query(add, "7.2.0.192.in-addr.arpa", DNS_TYPE_PTR, 0);
    add_query(add, longest, DNS_TYPE_AAAA, 0);
}

const struct property dns_property = {seed, check};
