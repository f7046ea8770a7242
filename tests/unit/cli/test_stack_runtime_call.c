#include "cli/stack/runtime_call.h"

#include "tests/unit/unit.h"

#define ARGV(...) ((char *const[]){"runc", __VA_ARGS__, NULL})

TEST(reads_a_create_from_containerd)
{
    char *const *argv = ARGV("--root", "/run/r", "--log", "/run/l", "--systemd-cgroup", "create",
                             "--bundle=/run/b", "--pid-file", "/run/p", "c1");
    struct runtime_call call;
    struct error error;

    assert_int_equal(runtime_call_parse(argv, &call, &error), 0);
    assert_int_equal(call.verb, VERB_CREATE);
    assert_string_equal(call.id, "c1");
    assert_string_equal(call.bundle, "/run/b");
    assert_string_equal(call.log, "/run/l");
    assert_true(call.systemd_cgroup);

    AUTO(free) const char **asking = runtime_call_for_state(&call);
    assert_string_equal(asking[5], "--systemd-cgroup");
    assert_string_equal(asking[6], "state");
    assert_string_equal(asking[7], "c1");
    assert_null(asking[8]);
}

TEST(a_command_in_a_container_is_no_verb)
{
    struct runtime_call call;
    struct error error;

    assert_int_equal(runtime_call_parse(ARGV("exec", "c1", "delete", "c2"), &call, &error), 0);
    assert_int_equal(call.verb, VERB_OTHER);
    assert_int_equal(runtime_call_parse(ARGV("--version"), &call, &error), 0);
    assert_int_equal(call.verb, VERB_OTHER);
}

TEST(refuses_an_id_that_is_no_file_name)
{
    struct runtime_call call;
    struct error error;

    assert_int_equal(runtime_call_parse(ARGV("delete", "../keys/store"), &call, &error), -EINVAL);
    assert_int_equal(runtime_call_parse(ARGV("delete", "--force"), &call, &error), -EINVAL);
    assert_int_equal(runtime_call_parse(ARGV("start"), &call, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_create_from_containerd),
        cmocka_unit_test(a_command_in_a_container_is_no_verb),
        cmocka_unit_test(refuses_an_id_that_is_no_file_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
