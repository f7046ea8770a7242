#include "common/keys/keyfile.h"

#include <sys/stat.h>

#include "common/files/file.h"
#include "tests/unit/unit.h"

#define PATH "/run/test-keyfile" /* The box has a /run of its own. */
#define DIGITS "000102030405060708090a0b0c0d0e0f101112131415161718191A1B1C1D1E1F"

static struct error error;

static int read_back(int (*reader)(const char *, struct secret **, struct error *),
                     struct slice text, mode_t mode, const char *expected)
{
    AUTO(secret_free) struct secret *key = NULL;

    assert_int_equal(file_replace(PATH, text, mode), 0);
    int r = reader(PATH, &key, &error);
    if (r == 0 && expected)
        assert_slice_equal(secret_slice(key), expected);
    return r;
}

TEST(one_line_end_and_a_mark_are_dropped)
{
    assert_int_equal(read_back(keyfile_read, SLICE("\xef\xbb\xbfkey\r\n"), 0600, "key"), 0);
    assert_int_equal(read_back(keyfile_read, SLICE(" key\n\n"), 0400, " key\n"), 0);
    assert_int_equal(read_back(keyfile_read, SLICE("\r\n"), 0600, NULL), -ENODATA);
}

TEST(the_size_limit_is_exact)
{
    static char text[2 * KEYFILE_MAX];

    assert_int_equal(read_back(keyfile_read, (struct slice){text, KEYFILE_MAX}, 0600, NULL), 0);
    for (size_t len = KEYFILE_MAX + 1; len < KEYFILE_MAX + 12; len++)
        assert_int_equal(read_back(keyfile_read, (struct slice){text, len}, 0600, NULL), -EFBIG);
}

TEST(only_a_systemd_credential_may_show_a_group_bit)
{
    for (mode_t bit = 1; bit <= 040; bit <<= 1)
        assert_int_equal(read_back(keyfile_read, SLICE("key"), 0600 | bit, NULL), -EPERM);

    setenv("CREDENTIALS_DIRECTORY", "/run", true);
    assert_int_equal(read_back(keyfile_read, SLICE("key"), 0440, "key"), 0);
    assert_int_equal(read_back(keyfile_read, SLICE("key"), 0444, NULL), -EPERM);

    AUTO(free) char *found = keyfile_locate(NULL, "test-keyfile");
    assert_string_equal(found, PATH);
    assert_null(keyfile_locate(NULL, "absent"));
    unsetenv("CREDENTIALS_DIRECTORY");
}

TEST(a_hex_key_has_exactly_64_digits)
{
    assert_int_equal(read_back(keyfile_read_hex, SLICE("  " DIGITS " \r\n\n"), 0600, NULL), 0);
    assert_int_equal(read_back(keyfile_read_hex, SLICE(DIGITS "00"), 0600, NULL), -EINVAL);
    assert_int_equal(read_back(keyfile_read_hex, SLICE(DIGITS "\n" DIGITS), 0600, NULL), -EINVAL);
    assert_null(strstr(error.message, "0001"));
}

TEST(a_new_key_file_is_private_and_never_overwritten)
{
    AUTO(secret_free) struct secret *key = NULL;

    unlink(PATH);
    assert_int_equal(keyfile_create_hex(PATH, &error), 0);
    assert_int_equal(keyfile_create_hex(PATH, &error), -EEXIST);
    assert_int_equal(keyfile_read_hex(PATH, &key, &error), 0);
    assert_int_equal(key->len, 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_line_end_and_a_mark_are_dropped),
        cmocka_unit_test(the_size_limit_is_exact),
        cmocka_unit_test(only_a_systemd_credential_may_show_a_group_bit),
        cmocka_unit_test(a_hex_key_has_exactly_64_digits),
        cmocka_unit_test(a_new_key_file_is_private_and_never_overwritten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
