#include "common/base/memory.h"
#include "common/config/config.h"
#include "tests/unit/unit.h"

#define OPERATOR(name, users)                                                                      \
    "  " name ": {company: c, tenant_user: u, agent_profile: p, environment: production" users "}" \
    "\n"
#define TOP "version: 1\nprofiles: {p: {}}\n"

static struct config *parse(const char *text)
{
    struct config *config;
    struct error error;

    if (config_parse("/t.yaml", slice_of(text), &config, &error) < 0)
        fail_msg("%s", error.message);
    return config;
}

TEST(names_numbers_and_groups_match)
{
    AUTO(config_free)
    struct config *config = parse(TOP "admins: [daemon, 4000, '@4100', '@bin', no-such-user]\n");
    const struct user_list *admins = &config->admins;

    assert_true(user_list_has(admins, &(struct caller){.uid = 1, .gid = 9}));
    assert_true(user_list_has(admins, &(struct caller){.uid = 4000, .gid = 9}));
    assert_true(user_list_has(admins, &(struct caller){.uid = 9, .gid = 4100}));
    assert_true(user_list_has(admins, &(struct caller){0, 9, 9, (gid_t[]){7, 2}, 2}));
    assert_false(user_list_has(admins, &(struct caller){0, 4100, 4000, (gid_t[]){1}, 1}));
    assert_false(user_list_has(admins, &(struct caller){.uid = 0, .gid = 0}));
    assert_string_equal(config_admin_name(config, 1), "daemon");
    assert_null(config_admin_name(config, 4000));
    assert_int_equal(config->warning_count, 1);
    assert_contains(config->warnings[0], "/t.yaml:3:41: this host has no user \"no-such-user\"");
}

TEST(mistakes_name_the_line_and_the_remedy)
{
    static const char *const cases[][2] = {
        {TOP "admins: ann, bob\n", "in brackets"},
        {TOP "admins: [@devs]\n", "quote values that start"},
        {TOP "admins: ['%sudo']\n", "\"@GROUP\""},
        {TOP "admins: '*'\n", "names no user"},
        {TOP "admins: ['@']\n", "names no user"},
        {TOP "admins: [{name: ann}]\n", "takes one value"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct config *config;
        struct error error;

        assert_true(config_parse("/t.yaml", slice_of(cases[i][0]), &config, &error) < 0);
        assert_contains(error.message, "/t.yaml:3:");
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(an_applied_configuration_asks_no_user_database)
{
    AUTO(config_free) struct config *config = NEW(struct config);
    struct error error;

    config->path = xstrdup("/t.yaml");
    config_keep_file(config, config->path, SLICE(TOP "admins: [daemon, ann]\n"));
    config_keep_file(config, "user:ann", SLICE("4000"));
    assert_int_equal(config_read(config, true, &error), 0);
    assert_true(user_list_has(&config->admins, &(struct caller){.uid = 4000}));
    assert_false(user_list_has(&config->admins, &(struct caller){.uid = 1}));
}

TEST(the_default_operator_is_one_of_the_caller_s)
{
    AUTO(config_free)
    struct config *config = parse(TOP "operators:\n" OPERATOR("default", ", users: 1") OPERATOR(
        "locked", "") OPERATOR("red", ", users: [1, 2, 3]") OPERATOR("blue", ", users: 3"));
    static const struct {
        uid_t uid;
        const char *wanted, *chosen, *refusal;
    } cases[] = {
        {0, NULL, "default"},
        {0, "locked", "locked"},
        {0, "lockd", NULL, "Did you mean \"locked\""},
        {1, NULL, "default"},
        {2, NULL, "red"},
        {2, "locked", NULL, "no operator \"locked\", only red."},
        {2, "lockd", NULL, "no operator \"lockd\", only red."},
        {3, NULL, NULL, "--operator: red, blue."},
        {4, NULL, NULL, "no operator lists you"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct operator_config *who;
        struct error error;
        int r = config_choose_operator(config, &(struct caller){.uid = cases[i].uid},
                                       cases[i].wanted, &who, &error);

        assert_int_equal(r == 0, cases[i].chosen != NULL);
        assert_contains(r == 0 ? who->name : error.message, cases[i].chosen ?: cases[i].refusal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_numbers_and_groups_match),
        cmocka_unit_test(mistakes_name_the_line_and_the_remedy),
        cmocka_unit_test(an_applied_configuration_asks_no_user_database),
        cmocka_unit_test(the_default_operator_is_one_of_the_caller_s),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
