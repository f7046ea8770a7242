#include "common/config/gateway.h"

#include "common/config/config.h"
#include "tests/unit/unit.h"

static struct error error;

static struct config *parse(const char *section)
{
    AUTO(buffer_release) struct buffer text = {0};
    struct config *config = NULL;

    buffer_printf(&text, "version: 1\ngateway: {%s}\n", section);
    config_parse("/tower.yaml", buffer_slice(&text), &config, &error);
    return config;
}

static bool is_proxied(const struct config *config, const char *name)
{
    struct host host;

    assert_int_equal(host_parse(slice_of(name), &host), 0);
    return gateway_proxy_for(&config->gateway, &host) != NULL;
}

static void assert_refused(const char *section, const char *cause)
{
    assert_null(parse(section));
    assert_contains(error.message, cause);
}

TEST(exceptions_cover_names_domains_and_ranges)
{
    AUTO(config_free)
    struct config *config = parse("upstream_proxy: {url: 'http://proxy.test:3128/', "
                                  "except: [One.test., '*.corp.test', 10.0.0.0/8]}");

    assert_non_null(config);
    assert_false(is_proxied(config, "one.test"));
    assert_false(is_proxied(config, "a.b.corp.test"));
    assert_false(is_proxied(config, "10.1.2.3"));
    assert_true(is_proxied(config, "a.one.test"));
    assert_true(is_proxied(config, "corp.test"));
    assert_true(is_proxied(config, "notcorp.test"));
    assert_true(is_proxied(config, "11.1.2.3"));
}

TEST(a_mistake_is_told_its_remedy)
{
    assert_refused("upstream_proxy: 'http://me:hush@proxy.test:3128'", "credentials_file");
    assert_null(strstr(error.message, "hush"));
    assert_refused("upstream_proxy: 'https://proxy.test'", "http://HOST:PORT");
    assert_refused("upstream_proxy: {url: 'http://p.test', except: 'a.test:80'}", "leave the port");
    assert_refused("silence_timeout: 0s", "silence_timeout");
    assert_refused("workers: 17", "at most 16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exceptions_cover_names_domains_and_ranges),
        cmocka_unit_test(a_mistake_is_told_its_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
