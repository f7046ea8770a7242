#include "common/base/memory.h"
#include "common/config/config.h"
#include "tests/unit/unit.h"

static int parse(const char *profile, struct config **config, struct error *error)
{
    AUTO(free)
    char *text = xasprintf("version: 1\n"
                           "providers: {api: {url: 'https://api.test/v2'}}\n"
                           "profiles:\n"
                           "  p: {%s}\n",
                           profile);

    return config_parse("/t.yaml", slice_of(text), config, error);
}

TEST(hosts_as_people_write_them_have_one_meaning)
{
    static const struct {
        const char *written, *host;
        uint16_t first, last;
    } cases[] = {
        {"GitHub.COM.", "github.com", 443, 443},
        {"'HTTPS://GitHub.com/'", "github.com", 443, 443},
        {"'http://mirror.test'", "mirror.test", 80, 80},
        {"'https://a.test.:8443'", "a.test", 8443, 8443},
        {"'*.Example.org.:80'", "*.example.org", 80, 80},
        {"'[2001:DB8:0::1]:22'", "2001:db8::1", 22, 22},
        {"'2001:db8::/32'", "2001:db8::/32", 443, 443},
        {"'192.0.2.0/24:5432'", "192.0.2.0/24", 5432, 5432},
        {"192.0.2.7/32", "192.0.2.7", 443, 443},
        {"{host: a.test, port: 8000-8100}", "a.test", 8000, 8100},
        {"{host: a.test, deny: yes}", "a.test", 1, 65535},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free) char *profile = xasprintf("connect: [%s]", cases[i].written);
        AUTO(config_free) struct config *config = NULL;
        struct error error;

        if (parse(profile, &config, &error) < 0)
            fail_msg("%s", error.message);
        assert_string_equal(config->profiles->connect->host, cases[i].host);
        assert_int_equal(config->profiles->connect->ports->first, cases[i].first);
        assert_int_equal(config->profiles->connect->ports->last, cases[i].last);
        assert_string_equal(config->profiles->connect->rule.name, "line 4");
    }
}

TEST(a_rule_that_cannot_mean_what_it_seems_to_names_the_cause)
{
    static const char *const cases[][2] = {
        {"connect: ['https://a.test/v1']", "has a path"},
        {"connect: ['ssh://a.test']", "write HOST:PORT"},
        {"connect: ['https://u:p@a.test']", "no user or password"},
        {"connect: ['*']", "wildcard"},
        {"connect: ['api-*.a.test']", "wildcard"},
        {"connect: [.a.test]", "write \"*.a.test\""},
        {"connect: [b\xc3\xbc"
         "cher.test]",
         "xn--"},
        {"connect: ['a.test b.test']", "is not a host"},
        {"connect: [192.0.2.1/24]", "write 192.0.2.0/24"},
        {"connect: [192.0.2.0/33]", "from 0 to 32"},
        {"connect: ['a.test:0']", "not a port"},
        {"connect: [~]", "has no value"},
        {"connect: [{host: 'a.test:80', port: 81}]", "keep one of the two"},
        {"connect: [{host: a.test, port: 90-80}]", "is not a port"},
        {"connect: [{host: a.test, port: []}]", "is empty"},
        {"connect: [{host: a.test, environments: []}]", "is empty"},
        {"connect: [{host: a.test, environments: [prod]}]", "production or sandbox"},
        {"connect: [{host: a.test, deny: true, approve: true}]", "cannot have both"},
        {"connect: [{host: a.test, deny: true, private: true}]", "mean nothing"},
        {"providers: [apj]", "Did you mean \"api\""},
        {"providers: [{name: api, methods: []}]", "is empty"},
        {"providers: [{name: api, paths: ~}]", "is empty"},
        {"providers: [{name: api, methods: 'GET, POST'}]", "write a list"},
        {"providers: [{name: api, paths: [items]}]", "must start with /"},
        {"providers: [{name: api, paths: ['/a?b=c']}]", "path alone"},
        {"providers: [{name: api, paths: ['/a/{id}']}]", "write * for one segment"},
        {"providers: [{name: api, paths: ['/a**']}]", "stands alone"},
        {"providers: [{name: api, paths: ['/a/../b']}]", "dot segment"},
        {"providers: [{name: api, paths: ['/a b']}]", "percent-encode"},
        {"providers: [{name: api, push: true}]", "is not a repository"},
        {"providers: [{name: api, push: [a/b], methods: [GET]}]", "takes no"},
        {"limits: {tokens_per_day: '2,000,000'}", "plain digits"},
        {"limits: {requests_per_minute: 0}", "from 1"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct config *config;
        struct error error;

        if (parse(cases[i][0], &config, &error) == 0)
            fail_msg("%s was accepted", cases[i][0]);
        assert_contains(error.message, "/t.yaml:4:");
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(a_rule_that_can_never_take_effect_gets_a_warning)
{
    AUTO(config_free) struct config *config = NULL;
    struct error error;

    assert_int_equal(
        parse("connect: [10.0.0.0/8, 224.0.0.1, {host: 10.0.0.1, private: true}]", &config, &error),
        0);
    assert_int_equal(config->warning_count, 2);
    assert_contains(config->warnings[0], "private: true");
    assert_contains(config->warnings[1], "never dialled");
}

TEST(a_rule_that_misses_what_it_was_meant_for_gets_a_warning)
{
    static const char *const cases[][2] = {
        {"connect: ['a.test:22', {host: a.test, port: 22, tls: false}, {host: a.test, port: any}]",
         "tls: false"},
        {"connect: ['localhost:3000', {host: localhost, private: true}]", "private: true"},
        {"providers: [{name: api, paths: ['/v2/admin/**', /v22/x, /v2], deny: true}]",
         "Did you mean \"/admin/**\"?"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(config_free) struct config *config = NULL;
        struct error error;

        assert_int_equal(parse(cases[i][0], &config, &error), 0);
        assert_int_equal(config->warning_count, 1);
        assert_contains(config->warnings[0], cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_as_people_write_them_have_one_meaning),
        cmocka_unit_test(a_rule_that_cannot_mean_what_it_seems_to_names_the_cause),
        cmocka_unit_test(a_rule_that_can_never_take_effect_gets_a_warning),
        cmocka_unit_test(a_rule_that_misses_what_it_was_meant_for_gets_a_warning),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
