#include "common/base/text.h"
#include "gateway/reply/redact.h"
#include "tests/unit/unit.h"

static void assert_masked(const char *credential, const char *text, const char *expected)
{
    AUTO(mask_unref) struct mask *mask = mask_new((struct slice[]){slice_of(credential)}, 1);
    AUTO(free) char *copy = strdup(text);

    mask_apply(mask, copy, strlen(copy));
    assert_string_equal(copy, expected);
}

TEST(each_escaped_form_is_masked)
{
    assert_masked("a/b+ c", "<a/b+ c>", "<******>");
    assert_masked("a/b+ c", "<a%2Fb%2B%20c>", "<************>");
    assert_masked("a/b+ c", "<a%2fb%2b%20c>", "<************>");
    assert_masked("a/b+ c", "<a%2Fb%2B+c>", "<**********>");
    assert_masked("a/b+ c", "<a/b%2B%20c>", "<**********>");
    assert_masked("a/b\"c", "<a\\/b\\\"c> <a/b\\\"c>", "<*******> <******>");
    assert_masked("sk-key", "sk-ke SK-KEY", "sk-ke SK-KEY");
    assert_masked("", "text", "text");
}

TEST(basic_is_masked_whatever_the_users_name)
{
    static const char *const users[] = {"", "u", "me", "x-access-token"};
    struct slice credential = SLICE("sk-0123456789abcdef");
    AUTO(mask_unref) struct mask *mask = mask_new(&credential, 1);

    for (size_t i = 0; i < ARRAY_LEN(users); i++) {
        AUTO(buffer_release) struct buffer pair = {0}, encoded = {0};
        size_t stars = 0;

        buffer_printf(&pair, "%s:%s", users[i], credential.ptr);
        base64_encode(&encoded, buffer_slice(&pair));
        mask_apply(mask, encoded.data, buffer_len(&encoded));
        for (size_t at = 0; at < buffer_len(&encoded); at++)
            stars += encoded.data[at] == REDACT_BYTE;
        assert_in_range(stars, credential.len * 8 / 6 - 1, credential.len * 8 / 6);
    }
}

TEST(only_a_possible_start_is_held_back)
{
    AUTO(mask_unref) struct mask *mask = mask_new(&SLICE("sk-key"), 1);
    AUTO(buffer_release) struct buffer out = {0};
    struct redactor redactor = {mask};

    redactor_feed(&redactor, SLICE("data: sk-k\n\n"), &out);
    assert_slice_equal(buffer_slice(&out), "data: sk-k\n\n");
    buffer_release(&out);

    redactor_feed(&redactor, SLICE("a sk-"), &out);
    assert_slice_equal(buffer_slice(&out), "a ");
    redactor_feed(&redactor, SLICE("key"), &out);
    assert_slice_equal(buffer_slice(&out), "a ******");
    redactor_feed(&redactor, SLICE(" sk"), &out);
    redactor_finish(&redactor, &out);
    assert_slice_equal(buffer_slice(&out), "a ****** sk");
}

TEST(what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one)
{
    static const char *const guesses[] = {"a sk-k", "a sk-x", "a sk-\xff"};
    AUTO(mask_unref) struct mask *mask = mask_new(&SLICE("sk-key"), 1);

    for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
        AUTO(buffer_release) struct buffer out = {0};
        struct redactor redactor = {mask};

        redactor_feed(&redactor, slice_of(guesses[i]), &out);
        assert_slice_equal(buffer_slice(&out), "a ");
        redactor_release(&redactor);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_escaped_form_is_masked),
        cmocka_unit_test(basic_is_masked_whatever_the_users_name),
        cmocka_unit_test(only_a_possible_start_is_held_back),
        cmocka_unit_test(what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
