#include <sys/stat.h>

#include "cli/view/view.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "tests/unit/unit.h"

struct fixture {
    char top[32];
    struct user_account account;
    struct view view;
    struct error error;
};

/* TOP/work is the working folder; TOP/other lies beside it. */
static int set_up(void **state)
{
    struct fixture *f = *state = NEW(struct fixture);

    strcpy(f->top, "/tmp/tower-view-XXXXXX");
    return !mkdtemp(f->top) || chdir(f->top) || folder_make("work/inner", 0755) ||
           folder_make("other", 0755) || chmod("work", 0755) || chdir("work") ||
           account_choose("65534", &f->account, &f->error) ||
           view_start(&f->view, NULL, &f->account, &f->error);
}

static int tear_down(void **state)
{
    AUTO(free) struct fixture *f = *state;

    view_release(&f->view);
    account_release(&f->account);
    return folder_remove(f->top);
}

static const struct share *share_of(const struct fixture *f, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", f->top, name);

    return view_find(&f->view, path);
}

TEST(within_compares_whole_names)
{
    assert_true(path_within("/a/b", "/a"));
    assert_true(path_within("/a", "/a"));
    assert_true(path_within("/a", "/"));
    assert_false(path_within("/ab", "/a"));
    assert_false(path_within("/", "/a"));
}

static void the_innermost_share_decides_in_any_order(void **state)
{
    struct fixture *f = *state;

    assert_null(share_of(f, "other"));
    assert_int_equal(view_share(&f->view, "inner//./", SHARE_READ, &f->error), 0);
    assert_int_equal(view_share(&f->view, "..", SHARE_READ, &f->error), 0);
    assert_int_equal(share_of(f, "other")->mode, SHARE_READ);
    assert_int_equal(share_of(f, "work/file")->mode, SHARE_WRITE);
    assert_int_equal(share_of(f, "work/inner/file")->mode, SHARE_READ);
}

static void the_working_folder_can_be_made_read_only(void **state)
{
    struct fixture *f = *state;

    assert_int_equal(view_share(&f->view, ".", SHARE_READ, &f->error), 0);
    assert_int_equal(share_of(f, "work")->mode, SHARE_READ);
}

static void nothing_is_shared_through_a_link_in_the_working_folder(void **state)
{
    struct fixture *f = *state;

    assert_int_equal(symlink("../other", "out") | symlink("inner", "in"), 0);
    assert_int_equal(view_share(&f->view, "in", SHARE_READ, &f->error), -EINVAL);
    assert_int_equal(view_share(&f->view, "out", SHARE_READ, &f->error), -EINVAL);
    assert_int_equal(share_of(f, "work/inner")->mode, SHARE_WRITE);
    assert_null(share_of(f, "other"));
}

static void a_guard_covers_a_link_and_its_target(void **state)
{
    struct fixture *f = *state;
    size_t before = f->view.guard_count;

    assert_int_equal(symlink("inner", "link"), 0);
    view_guard(&f->view, "link", GUARD_HIDDEN);
    assert_int_equal(f->view.guard_count, before + 2);
    assert_string_equal(strrchr(f->view.guards[before].path, '/'), "/link");
    assert_int_equal(f->view.guards[before].kind, GUARD_IN_PLACE);
    assert_string_equal(strrchr(f->view.guards[before + 1].path, '/'), "/inner");
    assert_int_equal(f->view.guards[before + 1].kind, GUARD_HIDDEN);
}

static void sharing_the_root_leaves_out_the_sandboxs_own_folders(void **state)
{
    struct fixture *f = *state;

    assert_int_equal(view_share(&f->view, "/", SHARE_READ, &f->error), 0);
    assert_non_null(view_find(&f->view, "/var/lib"));
    assert_null(view_find(&f->view, "/proc/1"));
    assert_null(view_find(&f->view, "/run/docker.sock"));
    assert_null(view_find(&f->view, "/tmp/other"));
}

#define WITH_FIXTURE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(within_compares_whole_names),
        WITH_FIXTURE(the_innermost_share_decides_in_any_order),
        WITH_FIXTURE(the_working_folder_can_be_made_read_only),
        WITH_FIXTURE(nothing_is_shared_through_a_link_in_the_working_folder),
        WITH_FIXTURE(a_guard_covers_a_link_and_its_target),
        WITH_FIXTURE(sharing_the_root_leaves_out_the_sandboxs_own_folders),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
