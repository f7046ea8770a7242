#include "cli/stack/spec.h"

#include "common/files/file.h"
#include "tests/unit/unit.h"

#define OWN_NAMESPACES "[{\"type\": \"pid\"}, {\"type\": \"network\"}]"

static json_t *spec_with(const char *namespaces, const char *capability)
{
    return json_pack("{s:{s:{s:[s,s],s:[s]},s:[s,s]},s:{s:o,s:s}}", "process", "capabilities",
                     "bounding", "CAP_NET_RAW", capability, "effective", "CAP_NET_RAW", "env",
                     "TOWER_GATEWAY=elsewhere", "TOWER_GATEWAY_2=kept", "linux", "namespaces",
                     json_loads(namespaces, 0, NULL), "cgroupsPath", "/docker/c1");
}

static void assert_json(const json_t *spec, const char *outer, const char *inner, const char *text)
{
    AUTO(free)
    char *dumped = json_dumps(json_object_get(json_object_get(spec, outer), inner),
                              JSON_COMPACT | JSON_ENCODE_ANY);

    assert_string_equal(dumped, text);
}

TEST(moves_the_container_and_takes_raw_sockets)
{
    AUTO(json_decref) json_t *spec = spec_with(OWN_NAMESPACES, "CAP_CHOWN");
    struct error error;

    assert_int_equal(spec_confine(spec, "c1", false, &error), 0);
    assert_json(spec, "process", "capabilities", "{\"bounding\":[\"CAP_CHOWN\"],\"effective\":[]}");
    assert_json(spec, "linux", "cgroupsPath", "\"/tower.slice/tower-runtime.slice/c1\"");
    assert_int_equal(spec_confine(spec, "c1", true, &error), 0);
    assert_json(spec, "linux", "cgroupsPath", "\"tower-runtime.slice:docker:c1\"");
}

TEST(refuses_what_could_leave_the_pin)
{
    static const char *const cases[][3] = {
        {"[{\"type\": \"pid\"}]", "CAP_CHOWN", "network namespace"},
        {"[{\"type\": \"pid\"}, {\"type\": \"network\", \"path\": \"/proc/7/ns/net\"}]",
         "CAP_CHOWN", "network namespace"},
        {"[{\"type\": \"network\"}]", "CAP_CHOWN", "PID namespace"},
        {OWN_NAMESPACES, "CAP_SYS_ADMIN", "CAP_SYS_ADMIN"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(json_decref) json_t *spec = spec_with(cases[i][0], cases[i][1]);
        struct error error;

        assert_int_equal(spec_confine(spec, "c1", false, &error), -EPERM);
        assert_contains(error.message, cases[i][2]);
    }
}

TEST(replaces_a_variable_of_the_image)
{
    AUTO(json_decref) json_t *spec = spec_with(OWN_NAMESPACES, "CAP_CHOWN");

    spec_set_variable(spec, "TOWER_GATEWAY", "here");
    assert_json(spec, "process", "env", "[\"TOWER_GATEWAY_2=kept\",\"TOWER_GATEWAY=here\"]");
}

TEST(keeps_unlimited_rlimits_and_text_that_looks_like_them)
{
    static const char text[] = "{\"hard\":18446744073709551615,\"soft\":18446744073709551615,"
                               "\"swap\":-1,\"arg\":\"{\\\"hard\\\":-1}\"}";
    AUTO(buffer_release) struct buffer saved = {0};
    AUTO(json_decref) json_t *spec = NULL;
    const char *path = "/run/test-stack-spec.json";
    struct error error;

    assert_int_equal(file_replace(path, slice_of(text), 0600), 0);
    assert_int_equal(spec_load(path, &spec, &error), 0);
    assert_int_equal(spec_save(spec, path, &error), 0);
    assert_int_equal(file_read(path, 4096, &saved), 0);
    assert_slice_equal(buffer_slice(&saved), text);
}

TEST(limits_and_sizes_leave_what_docker_set)
{
    AUTO(json_decref)
    json_t *spec = json_loads(
        "{\"linux\": {\"resources\": {\"pids\": {\"limit\": -1}, \"cpu\": {\"quota\": 7}}},"
        " \"mounts\": [{\"type\": \"tmpfs\", \"options\": [\"size=1k\"]}, {\"type\": \"bind\"}]}",
        0, NULL);

    assert_int_equal(spec_limit(spec, LIMIT_PROCESSES), 0);
    assert_int_equal(spec_limit(spec, LIMIT_CPUS), 7);
    spec_set_limit(spec, LIMIT_MEMORY, 4096);
    assert_json(spec, "linux", "resources",
                "{\"pids\":{\"limit\":-1},\"cpu\":{\"quota\":7},\"memory\":{\"limit\":4096,"
                "\"swap\":4096}}");

    spec_mount_tmp(spec);
    spec_mount_tmp(spec);
    spec_size_memory_folders(spec, 1024);

    AUTO(free) char *mounts = json_dumps(json_object_get(spec, "mounts"), JSON_COMPACT);
    assert_string_equal(mounts,
                        "[{\"type\":\"tmpfs\",\"options\":[\"size=1k\"]},{\"type\":\"bind\"},"
                        "{\"destination\":\"/tmp\",\"type\":\"tmpfs\",\"source\":\"tmpfs\","
                        "\"options\":[\"mode=1777\",\"size=1024\"]}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moves_the_container_and_takes_raw_sockets),
        cmocka_unit_test(refuses_what_could_leave_the_pin),
        cmocka_unit_test(replaces_a_variable_of_the_image),
        cmocka_unit_test(keeps_unlimited_rlimits_and_text_that_looks_like_them),
        cmocka_unit_test(limits_and_sizes_leave_what_docker_set),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
