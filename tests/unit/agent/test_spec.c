#include "agent/base/spec.h"
#include "tests/unit/unit.h"

static int parse(const char *text, struct spec *spec, struct error *error)
{
    AUTO(json_decref) json_t *object = json_loads(text, 0, NULL);

    assert_non_null(object);
    return spec_parse(object, spec, error);
}

TEST(what_is_stored_reads_back_the_same)
{
    static const char *const cases[] = {
        "{\"cgroup\": \"/a\", \"allow\": [\"127.0.0.1:1\", \"[::1]:2\"], \"allow_loopback\": true, "
        "\"allow_unix\": [\"/run/a\", \"@b\"]}",
        "{\"cgroup\": \"/a\", \"allow_unix\": [\"any\"]}",
        "{\"interface\": \"veth0\", \"transient\": true}",
        "{\"bridge\": \"br0\", \"flows\": [\"10.0.0.0/8,any,53/udp\"]}",
    };
    struct spec first, second;
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(parse(cases[i], &first, &error), 0);

        AUTO(json_decref) json_t *stored = spec_to_json(&first);
        assert_int_equal(spec_parse(stored, &second, &error), 0);
        assert_memory_equal(&first, &second, sizeof(first));
    }
}

TEST(nothing_is_ignored_in_silence)
{
    static const char *const cases[][2] = {
        {"{}", "names a `cgroup`"},
        {"{\"cgroup\": \"a\"}", "absolute"},
        {"{\"cgroup\": \"/a\", \"bridge\": \"b\"}", "no `bridge`"},
        {"{\"cgroup\": \"/a\", \"alow\": []}", "no `alow`"},
        {"{\"cgroup\": \"/a\", \"allow\": \"127.0.0.1:1\"}", "list of strings"},
        {"{\"cgroup\": \"/a\", \"allow\": [1]}", "list of strings"},
        {"{\"cgroup\": \"/a\", \"allow_unix\": [\"docker.sock\"]}", "absolute path"},
        {"{\"cgroup\": \"/a\", \"transient\": 1}", "true or false"},
        {"{\"bridge\": \"b\", \"allow\": []}", "no `allow`"},
        {"{\"interface\": \"sixteen-letters-\"}", "no interface name"},
    };
    struct error error;
    struct spec spec;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(parse(cases[i][0], &spec, &error) < 0);
        assert_string_equal(error.code, "bad_params");
        assert_contains(error.message, cases[i][1]);
    }
}

/* An upgraded agent finds live pins by these names. */
TEST(ids_never_change)
{
    assert_string_equal(spec_id(&(struct spec){.target = "/sys/fs/cgroup/a"}).text, "c9a1af91d5fe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_stored_reads_back_the_same),
        cmocka_unit_test(nothing_is_ignored_in_silence),
        cmocka_unit_test(ids_never_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
