#include <libgen.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "cli/mirrors.h"
#include "common/file.h"
#include "common/memory.h"
#include "tests/unit/unit.h"

/* Empty folders, in a mount namespace of the test's own, stand for the host's. */
static void start_on_an_empty_host(void)
{
    static const char *const covered[] = {"/etc", "/usr/etc", "/usr/local/etc"};

    assert_int_equal(unshare(CLONE_NEWNS), 0);
    assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    for (size_t i = 0; i < ARRAY_LEN(covered); i++)
        assert_true(mount("tmpfs", covered[i], "tmpfs", 0, NULL) == 0 || errno == ENOENT);
    clearenv();
}

static void put(const char *path, const char *text)
{
    AUTO(free) char *copy = xstrdup(path);

    assert_int_equal(folder_make(dirname(copy), 0755), 0);
    assert_int_equal(file_create(path, slice_of(text), 0644), 0);
}

static void assert_suggested(const char *expected)
{
    AUTO(buffer_release) struct buffer yaml = {0};

    mirrors_suggest(&yaml);
    assert_string_equal(buffer_string(&yaml), expected);
}

TEST(no_host_is_built_in)
{
    start_on_an_empty_host();
    assert_suggested("");
}

TEST(apt_in_both_formats_and_through_a_mirror_list)
{
    start_on_an_empty_host();
    put("/etc/apt/sources.list", "# deb http://off.test/ a b\n"
                                 "deb [ arch=amd64 ] http://One.test/d a b # http://note.test/\n"
                                 "deb-src http://one.test/d a b\ndeb file:/srv a b");
    put("/etc/apt/sources.list.d/a.sources",
        "URIs: https://off.test/\r\nEnabled: no\r\n\r\n"
        "uris: https://two.test/d\r\n# https://off.test\r\n  mirror+file:/etc/apt/m\r\n"
        "Signed-By: https://key.test/\r\n\r\nEnabled: No\r\nURIs: https://off.test/");
    put("/etc/apt/sources.list.d/b.list.save", "deb http://off.test/ a b\n");
    put("/etc/apt/m", "http://10.0.0.5:3142/d\tpriority:1\n");
    assert_suggested("      # - {host: one.test, port: 80}  # apt\n"
                     "      # - two.test  # apt\n"
                     "      # - {host: 10.0.0.5, port: 3142, private: true}  # apt\n");
}

TEST(npm_and_pip_for_root_and_for_the_caller_of_sudo)
{
    start_on_an_empty_host();
    put("/etc/passwd", "dev:x:1000:1000::/etc/dev:/bin/sh\n");
    setenv("SUDO_USER", "dev", 1);
    setenv("HOME", "/etc/root", 1);
    setenv("PIP_EXTRA_INDEX_URL", "https://a.test/ http://[::1]:8/", 1);
    put("/etc/dev/.npmrc",
        "\xef\xbb\xbfregistry = \"https://npm.test/\"\r\n; registry=https://off.test\n"
        "@acme:registry=https://scoped.test:8443/\nproxy=http://proxy.test\n");
    put("/etc/root/.config/pip/pip.conf", "[global]\nindex_url: https://pip.test/simple\n"
                                          "extra-index-url =\n\thttps://extra.test/\n"
                                          "proxy = https://proxy.test\n");
    assert_int_equal(mkfifo("/etc/root/.npmrc", 0644), 0);
    assert_suggested("      # - npm.test  # npm\n"
                     "      # - {host: scoped.test, port: 8443}  # npm\n"
                     "      # - a.test  # pip\n"
                     "      # - {host: \"::1\", port: 8, private: true}  # pip\n"
                     "      # - pip.test  # pip\n"
                     "      # - extra.test  # pip\n");
}

TEST(no_part_of_a_credential_is_copied)
{
    start_on_an_empty_host();
    put("/etc/pip.conf",
        "[global]\nindex-url = https://me@corp:secret@pip.test/secret?secret\n"
        "extra-index-url = https://secret/secret@a.test/ https://secret#@b.test/\n");
    assert_suggested("      # - pip.test  # pip\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_host_is_built_in),
        cmocka_unit_test(apt_in_both_formats_and_through_a_mirror_list),
        cmocka_unit_test(npm_and_pip_for_root_and_for_the_caller_of_sudo),
        cmocka_unit_test(no_part_of_a_credential_is_copied),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
