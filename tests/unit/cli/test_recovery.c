#include "cli/vault/recovery.h"

#include "tests/unit/unit.h"

static struct error error;

TEST(any_one_wrong_digit_is_noticed)
{
    AUTO(secret_free) struct secret *key = secret_copy(SLICE("0123456789abcdef0123456789abcdef"));
    AUTO(secret_free) struct secret *text = recovery_key_format(key);
    AUTO(secret_free) struct secret *parsed = NULL;

    for (size_t i = 0; i < text->len; i++) {
        uint8_t right = text->bytes[i];

        text->bytes[i] = right == '0' ? '1' : '0';
        assert_int_equal(recovery_key_parse(secret_slice(text), &parsed, &error), -EINVAL);
        text->bytes[i] = right;
    }
    assert_int_equal(recovery_key_parse(secret_slice(text), &parsed, &error), 0);
    assert_memory_equal(parsed->bytes, key->bytes, KEY_SIZE);
}

TEST(the_key_follows_a_new_root_only_if_the_old_root_vouches_for_it)
{
    AUTO(secret_free) struct secret *key = secret_random(KEY_SIZE);
    AUTO(secret_free) struct secret *root = secret_random(KEY_SIZE);
    AUTO(secret_free) struct secret *next = secret_random(KEY_SIZE);
    AUTO(secret_free) struct secret *opened = NULL;
    AUTO(json_decref) json_t *recovery = recovery_new(key, root);
    AUTO(json_decref) json_t *renewed = NULL;

    assert_int_equal(recovery_renew(recovery, next, next, &renewed, &error), -EBADMSG);
    assert_int_equal(recovery_renew(recovery, root, next, &renewed, &error), 0);
    assert_int_equal(recovery_open(renewed, root, &opened, &error), -EKEYREJECTED);
    assert_int_equal(recovery_open(renewed, key, &opened, &error), 0);
    assert_memory_equal(opened->bytes, next->bytes, KEY_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_wrong_digit_is_noticed),
        cmocka_unit_test(the_key_follows_a_new_root_only_if_the_old_root_vouches_for_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
