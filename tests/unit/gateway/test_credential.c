#include "gateway/links/credential.h"

#include "tests/unit/unit.h"

static struct credential *parse(const char *text, bool redact)
{
    AUTO(json_decref) json_t *result = json_loads(text, 0, NULL);

    assert_non_null(result);
    return credential_parse(result, redact);
}

TEST(directives_are_read_and_the_mask_only_if_it_is_wanted)
{
    static const char result[] = "{\"headers\": [{\"name\": \"X-Key\", \"value\": \"the-secret\"}],"
                                 " \"query\": [{\"name\": \"k\", \"value\": \"a b\"}],"
                                 " \"mask\": [\"the-secret\"]}";
    AUTO(credential_unref) struct credential *masked = parse(result, true);
    AUTO(credential_unref) struct credential *unmasked = parse(result, false);
    char echo[] = "<the-secret>";

    assert_true(credential_sets_header(masked, SLICE("x-key")));
    assert_false(credential_sets_header(masked, SLICE("x-ke")));
    assert_slice_equal(masked->query[0].value, "a b");
    mask_apply(masked->mask, echo, strlen(echo));
    assert_string_equal(echo, "<**********>");
    assert_null(unmasked->mask);
}

TEST(a_directive_that_would_break_a_head_is_refused)
{
    assert_null(parse("{\"headers\": [{\"name\": \"A\", \"value\": \"b\\r\\nC: d\"}]}", true));
    assert_null(parse("{\"headers\": [{\"name\": \"A: b\", \"value\": \"c\"}]}", true));
    assert_null(parse("{\"headers\": [{\"name\": \"\", \"value\": \"c\"}]}", true));
    assert_null(parse("{\"headers\": [{\"name\": \"A\"}]}", true));
    assert_null(parse("{\"headers\": {}}", true));
    assert_null(parse("[]", true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(directives_are_read_and_the_mask_only_if_it_is_wanted),
        cmocka_unit_test(a_directive_that_would_break_a_head_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
