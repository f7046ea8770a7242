#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/layout.h"
#include "common/net/socket.h"
#include "tests/unit/unit.h"

static char *enter_scratch(void)
{
    char *folder = mkdtemp(xstrdup("/tmp/tower-unit-XXXXXX"));

    assert_int_equal(chdir(folder), 0);
    return folder;
}

TEST(create_never_overwrites_and_replace_does)
{
    AUTO(free) char *scratch = enter_scratch();
    AUTO(buffer_release) struct buffer text = {0};
    struct stat found;

    assert_int_equal(file_create("f", SLICE("one"), 0640), 0);
    assert_int_equal(file_create("f", SLICE("two"), 0640), -EEXIST);
    assert_int_equal(file_read("f", 3, &text), 0);
    assert_int_equal(file_replace("f", SLICE("three"), 0604), 0);
    assert_int_equal(file_read("f", 5, &text), 0);
    assert_slice_equal(buffer_slice(&text), "onethree");
    assert_int_equal(file_read("/dev/zero", 100000, &text), -EFBIG);
    assert_int_equal(stat("f", &found), 0);
    assert_int_equal(found.st_mode & 0777, 0604);

    assert_int_equal(unlink("f"), 0);
    assert_int_equal(rmdir(scratch), 0); /* No temporary file is left. */
}

TEST(removing_a_tree_follows_no_link)
{
    AUTO(free) char *scratch = enter_scratch();

    assert_int_equal(folder_make("kept/inner", 0700), 0);
    assert_int_equal(folder_make("doomed/a/b/", 0700), 0);
    assert_int_equal(symlink("../../kept", "doomed/a/link"), 0);
    assert_int_equal(folder_remove("doomed"), 0);
    assert_int_equal(folder_remove("doomed"), 0);
    assert_int_equal(access("doomed", F_OK), -1);
    assert_int_equal(access("kept/inner", F_OK), 0);
    folder_remove(scratch);
}

TEST(a_socket_replaces_only_a_stale_one_at_any_depth)
{
    AUTO(free) char *scratch = enter_scratch();
    AUTO(free) char *folder = xasprintf("%s/%0150d", scratch, 0);
    AUTO(free) char *path = xasprintf("%s/s", folder);
    struct error error;

    assert_int_equal(folder_make(folder, 0700), 0);
    AUTO(close) int listener = socket_listen_unix(path, 0600, -1, &error);
    assert_true(listener >= 0);
    assert_int_equal(socket_listen_unix(path, 0600, -1, &error), -EADDRINUSE);

    auto_close(&listener);
    assert_int_equal(socket_connect_unix(path), -ECONNREFUSED);
    listener = socket_listen_unix(path, 0600, -1, &error);
    assert_true(listener >= 0);
    folder_remove(scratch);
}

TEST(an_instance_has_one_name_however_its_folder_is_spelled)
{
    AUTO(free) char *scratch = enter_scratch();
    struct layout before, after, fixed;

    layout_init(&before, "new/");
    assert_int_equal(folder_make("new", 0700), 0);
    assert_int_equal(symlink("new", "link"), 0);
    layout_init(&after, "./link");
    assert_string_equal(before.dir, after.dir);
    assert_string_equal(before.instance, after.instance);

    layout_init(&fixed, "/"); /* Pinned objects outlive an upgrade, so this may never change. */
    assert_string_equal(fixed.instance, "2a0c975e");
    layout_release(&before);
    layout_release(&after);
    layout_release(&fixed);
    folder_remove(scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(create_never_overwrites_and_replace_does),
        cmocka_unit_test(removing_a_tree_follows_no_link),
        cmocka_unit_test(a_socket_replaces_only_a_stale_one_at_any_depth),
        cmocka_unit_test(an_instance_has_one_name_however_its_folder_is_spelled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
