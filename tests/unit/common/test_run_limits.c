#include "common/host/run_limits.h"

#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/files/file.h"
#include "tests/unit/unit.h"

#define ROOT "/run/test-run-limits"
#define MIB (UINT64_C(1) << 20)

static int parse(const char *limits, struct run_limits *parsed, struct error *error)
{
    AUTO(free) char *text = xasprintf("version: 1\nprofiles: {p: {limits: {%s}}}\n", limits);
    AUTO(config_free) struct config *config = NULL;
    int r = config_parse("/t.yaml", slice_of(text), &config, error);

    if (r == 0)
        *parsed = config->profiles->limits.run;
    return r;
}

static void put(const char *path, const char *text)
{
    assert_int_equal(folder_make(ROOT "/tower", 0755), 0);
    assert_int_equal(file_replace(path, slice_of(text), 0644), 0);
}

TEST(reads_whole_and_fractional_cpus)
{
    static const struct {
        const char *text;
        uint64_t usec;
    } cases[] = {{"cpus: 2", 200000},   {"cpus: 0.5", 50000},    {"cpus: .25", 25000},
                 {"cpus: 2.0", 200000}, {"cpus: '0.29'", 29000}, {"cpus: 0.01", 1000}};
    struct run_limits limits = {0};
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(parse(cases[i].text, &limits, &error), 0);
        assert_int_equal(limits.of[LIMIT_CPUS], cases[i].usec);
    }
}

TEST(refuses_what_no_run_could_live_with)
{
    static const char *const cases[][2] = {
        {"memory: 8", "16MiB"},        {"memory: 8G", "2GiB"},
        {"memory: 0", "above zero"},   {"memory: 9999TiB", "1024TiB"},
        {"processes: 1", "from 2"},    {"processes: 5000000", "4194304"},
        {"processes: many", "digits"}, {"cpus: 0", "from 0.01"},
        {"cpus: 0.001", "from 0.01"},  {"cpus: -1", "from 0.01"},
        {"cpus: 50%", "such as 2"},    {"cpus: '1,5'", "such as 2"},
        {"cpus: nan", "such as 2"},    {"cpus: 1e3", "such as 2"},
        {"cpus: 1.2.3", "such as 2"},  {"cpu: 1", "cpus"},
    };
    struct run_limits limits;
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(parse(cases[i][0], &limits, &error), -EINVAL);
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(the_default_is_half_of_the_tightest_enclosing_limit)
{
    struct run_limits none = {0}, named = {{[LIMIT_MEMORY] = 80 * MIB, [LIMIT_PROCESSES] = 9}};

    put(ROOT "/memory.max", "67108864\n");
    put(ROOT "/tower/memory.max", "max\n");

    struct run_limits limits = run_limits_resolve(&none, ROOT "/tower");
    assert_int_equal(limits.of[LIMIT_MEMORY], 32 * MIB);
    assert_int_equal(limits.of[LIMIT_PROCESSES], 4096);
    assert_int_equal(limits.of[LIMIT_CPUS], 0);
    assert_int_equal(run_limits_folder_size(&limits), 8 * MIB);

    limits = run_limits_resolve(&named, ROOT "/tower");
    assert_memory_equal(&limits, &named, sizeof(named));
}

TEST(a_root_that_is_not_tower_s_to_change_is_named)
{
    struct error error;

    put(ROOT "/cgroup.controllers", "cpuset memory pids\n");
    put(ROOT "/cgroup.subtree_control", "pids\n");
    assert_int_equal(run_limit_check_host(LIMIT_CPUS, ROOT, &error), -ENOTSUP);
    assert_int_equal(run_limit_check_host(LIMIT_MEMORY, ROOT, &error), 0);

    put(ROOT "/cgroup.type", "domain\n");
    put(ROOT "/cgroup.procs", "1\n");
    assert_int_equal(run_limit_check_host(LIMIT_MEMORY, ROOT, &error), -EBUSY);

    assert_int_equal(folder_make("/run/systemd/system", 0755), 0);
    assert_int_equal(run_limit_check_host(LIMIT_PROCESSES, ROOT, &error), 0);
    assert_int_equal(run_limit_check_host(LIMIT_MEMORY, ROOT, &error), -EPERM);
    assert_contains(error.message, "MemoryAccounting=yes");
    assert_int_equal(rmdir("/run/systemd/system"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_whole_and_fractional_cpus),
        cmocka_unit_test(refuses_what_no_run_could_live_with),
        cmocka_unit_test(the_default_is_half_of_the_tightest_enclosing_limit),
        cmocka_unit_test(a_root_that_is_not_tower_s_to_change_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
