#include "common/base/memory.h"
#include "governor/policy/policy.h"
#include "governor/policy/subject.h"
#include "tests/unit/unit.h"

static struct policy *compile(const char *profile)
{
    AUTO(free)
    char *text = xasprintf("version: 1\n"
                           "providers: {api: {url: 'https://api.test/base'}}\n"
                           "profiles: {p: {%s}}\n"
                           "operators: {o: {company: c, tenant_user: u, agent_profile: p,\n"
                           "                environment: production}}\n",
                           profile);
    struct config *config;
    struct error error;

    if (config_parse("/t.yaml", slice_of(text), &config, &error) < 0)
        fail_msg("%s", error.message);
    return policy_compile(config);
}

static struct ruling decide(const struct policy *policy, const char *method, const char *target)
{
    const struct operator_config *who = policy->config->operators;
    AUTO(subject_release) struct subject subject = {0};
    struct error error;

    assert_int_equal(subject_parse(policy->config, who, target, method, &subject, &error), 0);
    assert_int_equal(subject.refusal, REFUSAL_NONE);
    return policy_decide(policy, who, NULL, &subject.request);
}

static struct ruling connect_to(const struct policy *policy, const char *target)
{
    return decide(policy, "CONNECT", target);
}

static enum cause cause_of(const struct policy *policy, const char *target)
{
    return connect_to(policy, target).cause;
}

TEST(ranges_end_at_their_edges_and_keep_to_their_family)
{
    AUTO(policy_free)
    struct policy *policy = compile("connect: [192.0.2.64/27, '2001:db8:8::/45']");
    AUTO(policy_free) struct policy *all6 = compile("connect: ['::/0']");

    assert_int_equal(cause_of(policy, "192.0.2.63"), CAUSE_HOST_UNLISTED);
    assert_int_equal(cause_of(policy, "192.0.2.64"), CAUSE_NONE);
    assert_int_equal(cause_of(policy, "192.0.2.95"), CAUSE_NONE);
    assert_int_equal(cause_of(policy, "192.0.2.96"), CAUSE_HOST_UNLISTED);
    assert_int_equal(cause_of(policy, "[2001:db8:f:ffff::1]"), CAUSE_NONE);
    assert_int_equal(cause_of(policy, "[2001:db8:10::]"), CAUSE_HOST_UNLISTED);
    assert_int_equal(cause_of(all6, "[2001:db8::1]"), CAUSE_NONE);
    assert_int_equal(cause_of(all6, "192.0.2.1"), CAUSE_HOST_UNLISTED);
}

TEST(a_deny_covers_every_port_and_the_mapped_form)
{
    AUTO(policy_free)
    struct policy *policy = compile("connect: [{host: 0.0.0.0/0, port: any}, '::/0',"
                                    " {host: 192.0.2.0/24, deny: true},"
                                    " {host: 203.0.113.1, port: 25, deny: true}]");

    assert_int_equal(cause_of(policy, "192.0.2.1:8080"), CAUSE_DENY_RULE);
    assert_int_equal(cause_of(policy, "[::ffff:192.0.2.1]"), CAUSE_DENY_RULE);
    assert_int_equal(cause_of(policy, "203.0.113.1:25"), CAUSE_DENY_RULE);
    assert_int_equal(cause_of(policy, "203.0.113.1:26"), CAUSE_NONE);
}

TEST(the_addresses_of_a_name_pass_unless_a_rule_denies_them)
{
    AUTO(policy_free)
    struct policy *policy = compile("connect: [a.test, {host: 192.0.2.0/24, deny: true}]");
    const char *const resolved[] = {"198.51.100.1", "192.0.2.9", "2001:db8::1"};
    struct in6_addr addresses[ARRAY_LEN(resolved)];
    struct host host;

    for (size_t i = 0; i < ARRAY_LEN(resolved); i++) {
        assert_int_equal(host_parse(slice_of(resolved[i]), &host), 0);
        addresses[i] = host.address;
    }
    assert_int_equal(connect_to(policy, "a.test").grants, GRANT_CHECK_ADDRESSES);
    assert_int_equal(policy_permit_addresses(policy, policy->config->operators,
                                             (struct slice){(char *)addresses, sizeof(addresses)},
                                             443),
                     1 << 0 | 1 << 2);
}

TEST(overlapping_rules_add_their_terms_and_a_hold_wins)
{
    AUTO(policy_free)
    struct policy *policy = compile("connect: [a.z.test, {host: '*.z.test', private: true},"
                                    " b.y.test, {host: '*.y.test', approve: true}]");
    struct ruling ruling = connect_to(policy, "a.z.test");

    assert_string_equal(ruling.connect_rule->host, "a.z.test");
    assert_int_equal(ruling.grants, GRANT_PRIVATE | GRANT_CHECK_ADDRESSES);
    assert_false(ruling.hold);
    assert_true(connect_to(policy, "b.y.test").hold);
}

TEST(each_of_many_rules_matches_only_its_own)
{
    AUTO(buffer_release) struct buffer rules = {0};
    AUTO(policy_free) struct policy *policy = NULL;

    buffer_printf(&rules, "connect: [");
    for (unsigned i = 0; i < 5000; i++)
        buffer_printf(&rules, "'*.h%u.test:%u',\n ", i, i + 1);
    buffer_printf(&rules, "]");
    policy = compile(buffer_string(&rules));
    for (unsigned i = 0; i < 5000; i += 7) {
        AUTO(free) char *own = xasprintf("x.h%u.test:%u", i, i + 1);
        AUTO(free) char *neighbour = xasprintf("x.h%u.test:%u", i, i + 2);

        assert_ptr_equal(connect_to(policy, own).connect_rule,
                         &policy->config->profiles->connect[i]);
        assert_int_equal(cause_of(policy, neighbour), CAUSE_HOST_UNLISTED);
    }
}

TEST(an_escape_in_a_pattern_matches_as_written_and_as_decoded)
{
    AUTO(policy_free)
    struct policy *policy = compile("providers: [{name: api, paths: ['/p/a%2Fb', '/open/**']},"
                                    " {name: api, paths: ['/open/%7Eroot'], deny: true,"
                                    "  methods: [delete]}]");

    assert_int_equal(decide(policy, "GET", "/proxy/api/p/a%2Fb").verdict, VERDICT_ALLOW);
    assert_int_equal(decide(policy, "GET", "/proxy/api/p/a%2Fc").cause, CAUSE_ROUTE_UNLISTED);
    assert_int_equal(decide(policy, "DELETE", "/proxy/api/open/~root").cause, CAUSE_DENY_RULE);
    assert_int_equal(decide(policy, "delete", "/proxy/api/open/%7eroot").cause, CAUSE_DENY_RULE);
    assert_int_equal(decide(policy, "GET", "/proxy/api/open/~root").verdict, VERDICT_ALLOW);
}

TEST(beside_push_only_pushes_are_held)
{
    AUTO(policy_free)
    struct policy *policy =
        compile("providers: [{name: api, fetch: [], push: ['acme/*'], approve: true}]");
    struct ruling announcement =
        decide(policy, "GET", "/proxy/api/acme/a.git/info/refs?service=git-receive-pack");

    assert_int_equal(announcement.verdict, VERDICT_ALLOW);
    assert_false(announcement.hold);
    assert_false(decide(policy, "POST", "/proxy/api/acme/a/git-upload-pack").hold);
    assert_true(decide(policy, "POST", "/proxy/api/acme/a.git/git-receive-pack").hold);
    assert_true(decide(policy, "POST", "/proxy/api/acme/a.git/info/lfs/objects/batch").hold);
    assert_int_equal(decide(policy, "GET", "/proxy/api/b/a/info/refs").cause, CAUSE_ROUTE_UNLISTED);
    assert_int_equal(decide(policy, "POST", "/proxy/api/b/a/git-receive-pack").cause,
                     CAUSE_PUSH_UNLISTED);
}

TEST(a_refusal_names_its_fix_and_shows_the_runtimes_text_safely)
{
    static const struct {
        struct frame_request request;
        const char *said;
    } cases[] = {
        {{.path = PATH_CONNECT, .host = SLICE("2001:db8::1"), .port = 22},
         "sudo tower allow '[2001:db8::1]:22' --operator o --for 1h --no-tls"},
        {{.path = PATH_CONNECT, .host = SLICE("10.0.0.1"), .port = 443},
         "allow 10.0.0.1 --operator o --for 1h --private"},
        {{.path = PATH_REGION}, "region_api: true under profiles.p"},
        {{.path = PATH_PROVIDER, .provider = SLICE("other")}, "profiles.p.providers"},
        {{.path = PATH_PROVIDER, .provider = SLICE("api"), .target = SLICE("/\x1b[2J")},
         "/\\x1b[2J on provider api"},
    };
    AUTO(policy_free) struct policy *policy = compile("providers: [{name: api, paths: [/a]}]");
    const struct operator_config *who = policy->config->operators;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct ruling ruling = policy_decide(policy, who, NULL, &cases[i].request);
        AUTO(buffer_release) struct buffer message = {0};

        ruling_describe(&ruling, policy->config, who, &cases[i].request, false, &message);
        assert_contains(buffer_string(&message), cases[i].said);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_end_at_their_edges_and_keep_to_their_family),
        cmocka_unit_test(a_deny_covers_every_port_and_the_mapped_form),
        cmocka_unit_test(the_addresses_of_a_name_pass_unless_a_rule_denies_them),
        cmocka_unit_test(overlapping_rules_add_their_terms_and_a_hold_wins),
        cmocka_unit_test(each_of_many_rules_matches_only_its_own),
        cmocka_unit_test(an_escape_in_a_pattern_matches_as_written_and_as_decoded),
        cmocka_unit_test(beside_push_only_pushes_are_held),
        cmocka_unit_test(a_refusal_names_its_fix_and_shows_the_runtimes_text_safely),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
