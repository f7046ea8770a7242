#include "vaultd/replies.h"

#include "tests/unit/unit.h"

static struct replies replies;

static void remember(uint32_t generation, const char *line)
{
    AUTO(json_decref) json_t *result = json_pack("{ss}", "key", "sk-value");

    replies_remember(&replies, generation, slice_of(line), result);
}

static void expect(uint32_t generation, const char *line, const char *reply)
{
    AUTO(buffer_release) struct buffer out = {0};

    assert_int_equal(replies_answer(&replies, generation, slice_of(line), &out), *reply != '\0');
    assert_string_equal(buffer_string(&out), reply);
}

TEST(only_the_same_call_gets_the_reply_and_under_its_own_id)
{
    remember(1, "{\"id\":1,\"ref\":\"a\"}");
    expect(1, "{\"id\":20,\"ref\":\"a\"}", "{\"id\":20,\"result\":{\"key\":\"sk-value\"}}\n");
    expect(1, "{\"id\":20,\"ref\":\"b\"}", "");
    replies_forget(&replies);
}

TEST(an_id_that_is_not_a_plain_integer_is_left_to_the_parser)
{
    remember(1, "{\"id\":1,\"ref\":\"a\"}");
    remember(1, "{\"id\":1.5,\"ref\":\"a\"}");
    expect(1, "{\"id\":2.5,\"ref\":\"a\"}", "");
    expect(1, "{\"id\":01,\"ref\":\"a\"}", "");
    expect(1, "{\"id\":,\"ref\":\"a\"}", "");
    expect(1, "{\"id\":99999999999999999999,\"ref\":\"a\"}", "");
    replies_forget(&replies);
}

TEST(a_change_in_the_store_forgets_everything)
{
    remember(1, "{\"id\":1,\"ref\":\"a\"}");
    remember(2, "{\"id\":1,\"ref\":\"b\"}");
    expect(2, "{\"id\":1,\"ref\":\"a\"}", "");
    expect(3, "{\"id\":1,\"ref\":\"b\"}", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_call_gets_the_reply_and_under_its_own_id),
        cmocka_unit_test(an_id_that_is_not_a_plain_integer_is_left_to_the_parser),
        cmocka_unit_test(a_change_in_the_store_forgets_everything),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
