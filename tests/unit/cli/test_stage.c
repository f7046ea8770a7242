#include "cli/vault/stage.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <time.h>
#include <utime.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "tests/unit/unit.h"

#define RECEIVER 4242

static struct error error;

static char *stage(void)
{
    char *path;

    assert_int_equal(key_stage("key", SLICE("sk-value"), RECEIVER, &path, &error), 0);
    return path;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void make_older(const char *folder, int minutes)
{
    time_t then = time(NULL) - 60 * minutes;

    assert_int_equal(utime(folder, &(struct utimbuf){then, then}), 0);
}

static void assert_owned(const char *path, mode_t mode)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 07777, mode);
    assert_int_equal(status.st_uid, RECEIVER);
}

TEST(a_key_is_private_and_unstaging_reaches_whoever_still_has_it)
{
    AUTO(free) char *path = stage();
    AUTO(free) char *folder = dirname(xstrdup(path));
    AUTO(close) int mounted = open(path, O_RDONLY | O_CLOEXEC);
    char text[16] = {0};

    assert_owned(path, 0600);
    assert_owned(folder, 0700);
    assert_int_equal(pread(mounted, text, sizeof(text), 0), 8);

    assert_int_equal(key_unstage(path), 0);
    assert_false(exists(folder));
    assert_int_equal(pread(mounted, text, sizeof(text), 0), 0);
    assert_int_equal(key_unstage(path), 0);
}

TEST(a_start_sweeps_only_old_folders_that_nobody_holds)
{
    AUTO(free) char *slow = stage();
    AUTO(free) char *slow_folder = dirname(xstrdup(slow));

    assert_int_equal(folder_make(KEY_STAGING_FOLDER "/start-killed", 0700), 0);
    assert_int_equal(folder_make(KEY_STAGING_FOLDER "/start-recent", 0700), 0);
    make_older(slow_folder, 11);
    make_older(KEY_STAGING_FOLDER "/start-killed", 11);
    make_older(KEY_STAGING_FOLDER "/start-recent", 9);

    free(stage());
    assert_true(exists(slow));
    assert_true(exists(KEY_STAGING_FOLDER "/start-recent"));
    assert_false(exists(KEY_STAGING_FOLDER "/start-killed"));
}

TEST(nothing_outside_a_staged_folder_is_touched)
{
    AUTO(free) char *path = stage();
    AUTO(buffer_release) struct buffer kept = {0};
    char *refused;

    assert_int_equal(file_replace("/run/bystander", SLICE("kept"), 0600), 0);
    assert_int_equal(key_stage("../key", SLICE("x"), 0, &refused, &error), -EINVAL);
    assert_int_equal(key_unstage("/run/bystander"), -EINVAL);
    assert_int_equal(key_unstage(KEY_STAGING_FOLDER "/start-a/../../bystander"), -EINVAL);

    assert_int_equal(unlink(path), 0);
    assert_int_equal(link("/run/bystander", path), 0);
    assert_int_equal(key_unstage(path), 0);
    assert_int_equal(file_read("/run/bystander", 16, &kept), 0);
    assert_string_equal(buffer_string(&kept), "kept");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_private_and_unstaging_reaches_whoever_still_has_it),
        cmocka_unit_test(a_start_sweeps_only_old_folders_that_nobody_holds),
        cmocka_unit_test(nothing_outside_a_staged_folder_is_touched),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
