#include <glob.h>

#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/files/file.h"
#include "tests/unit/unit.h"

#define FOLDER "/run/test-provider" /* The box has a /run of its own. */

static struct error error;

/* NULL if the provider's settings are refused. */
static struct config *configure(const char *settings)
{
    AUTO(free) char *text = xasprintf("version: 1\nproviders:\n  p: {%s}\n", settings);
    struct config *config = NULL;

    config_parse(FOLDER "/tower.yaml", slice_of(text), &config, &error);
    return config;
}

static void write_preset(const char *text)
{
    assert_int_equal(folder_make(FOLDER "/presets", 0755), 0);
    assert_int_equal(file_replace(FOLDER "/presets/own.yaml", slice_of(text), 0644), 0);
}

static void assert_json(struct slice text)
{
    AUTO(json_decref) json_t *value = json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, NULL);

    if (!value && !slice_equal(text, SLICE("[DONE]")))
        fail_msg("not JSON: %.*s", SLICE_ARG(text));
}

static void assert_well_formed(const struct synthetic_reply *reply)
{
    struct slice line, rest = reply->body;

    if (strcmp(reply->content_type, "application/json") == 0)
        assert_json(reply->body);
    while (slice_cut(rest, '\n', &line, &rest))
        if (slice_starts_with(line, SLICE("data: ")))
            assert_json(slice_skip(line, strlen("data: ")));
}

TEST(every_file_in_presets_is_built_in_and_well_formed)
{
    glob_t files;

    assert_int_equal(glob("presets/*.yaml", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *name = basename(files.gl_pathv[i]);
        AUTO(free)
        char *settings =
            xasprintf("preset: %.*s, url: 'https://a.test'", (int)strcspn(name, "."), name);
        AUTO(config_free) struct config *config = configure(settings);

        assert_string_equal(config ? "" : error.message, "");

        const struct provider *provider = config->providers;
        size_t replies = 0;

        assert_true(provider->redact);
        for (size_t api = 0; api <= provider->apis.count; api++) {
            const struct synthetic_list *list =
                api ? &provider->apis.items[api - 1]->synthetic : &provider->synthetic;

            for (size_t reply = 0; reply < list->count; reply++, replies++)
                assert_well_formed(&list->items[reply]);
        }
        assert_true(replies > 0);
    }
    globfree(&files);
}

/* Stored keys are bound to these. A change here would unbind them at the next upgrade. */
TEST(the_built_in_destinations_never_change)
{
    static const char *const cases[][3] = {
        {"anthropic", "api.anthropic.com",
         "\"format\":\"{secret}\",\"header\":\"x-api-key\",\"type\":\"header\""},
        {"gemini", "generativelanguage.googleapis.com",
         "\"format\":\"{secret}\",\"header\":\"x-goog-api-key\",\"type\":\"header\""},
#define BEARER "\"format\":\"Bearer {secret}\",\"header\":\"Authorization\",\"type\":\"header\""
        {"openai", "api.openai.com", BEARER},
        {"github", "api.github.com", BEARER},
        {"stripe", "api.stripe.com", BEARER},
        {"github-git", "github.com", "\"type\":\"basic\",\"username\":\"x-access-token\""},
        {"s3", "s3.us-east-1.amazonaws.com",
         "\"region\":\"us-east-1\",\"service\":\"s3\",\"type\":\"sigv4\""},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free) char *settings = xasprintf("preset: %s", cases[i][0]);
        AUTO(config_free) struct config *config = configure(settings);
        AUTO(free)
        char *actual = json_dumps(config->providers->destination, JSON_COMPACT | JSON_SORT_KEYS);
        AUTO(free)
        char *expected = xasprintf("{\"inject\":{%s},\"trust\":\"system\",\"url\":\"https://%s\"}",
                                   cases[i][2], cases[i][1]);

        assert_string_equal(actual, expected);
    }
}

TEST(keys_beside_a_preset_win)
{
    AUTO(config_free)
    struct config *config = configure(
        "url: 'https://Own.test:443/x/', usage: none, inject: {query: k}, preset: OpenAI");

    assert_string_equal(config->providers->upstream.spelled, "https://own.test/x");
    assert_int_equal(config->providers->usage, USAGE_NONE);
    assert_null(json_object_get(config->providers->inject, "header"));
    assert_int_equal(config->providers->variables.count, 2);
}

TEST(a_choice_in_any_case_reaches_vaultd_in_the_spelling_that_it_knows)
{
    AUTO(config_free)
    struct config *config = configure(
        "preset: s3, inject: {type: OAuth2, token_url: 'https://a.test', client_auth: Body}");

    assert_string_equal(json_text_at(config->providers->inject, "type"), "oauth2");
    assert_string_equal(json_text_at(config->providers->inject, "client_auth"), "body");
}

TEST(a_users_preset_is_a_file_whose_paths_start_beside_it)
{
    write_preset("\xef\xbb\xbfurl: https://own.test\r\ngit: true\r\nenv: {A: '{token}'}\r\n");
    AUTO(config_free) struct config *config = configure("preset: presets/own.yaml");
    assert_true(config->providers->git);
    assert_string_equal(config->providers->variables.items->value, "{token}");

    write_preset("url: https://own.test\nca_file: no.pem\n");
    assert_null(configure("preset: presets/own.yaml"));
    assert_contains(error.message, "own.yaml:2:10: cannot read " FOLDER "/presets/no.pem");

    write_preset("future: key\nversion: 2\n");
    assert_null(configure("preset: presets/own.yaml"));
    assert_contains(error.message, "Upgrade Tower");

    write_preset("preset: presets/own.yaml\n");
    assert_null(configure("preset: presets/own.yaml"));
    assert_contains(error.message, "unknown key \"preset\"");
}

TEST(each_mistake_names_its_remedy)
{
    static const char *const cases[][2] = {
        {"preset: antropic", "Use anthropic, azure-openai, claude-subscription, gemini"},
        {"preset: missing.yaml", "Correct the preset's path"},
        {"private: true", "lacks the key \"url\""},
        {"preset: openai, url: 'http://a.test'", "https://"},
        {"preset: openai, api: opeani", "Use anthropic, any, gemini"},
        {"preset: openai, mcp: true", "cannot have"},
        {"preset: openai, cache_read_weight: 10%", "from 0 to 1"},
        {"preset: s3, inject: {path: 'bot{secret}'}", "starts with /"},
        {"preset: s3, usage: lots", "auto, expected or none"},
        {"preset: s3, env: {A: '{secret}'}", "never gets the secret"},
        {"preset: s3, env: {A: {token}}", "in quotes"},
        {"preset: s3, env: {A-B: c}", "cannot name a variable"},
        {"preset: s3, env: {A: \"b\\nC=d\"}", "one line"},
        {"preset: s3, synthetic: {content_type: \"a\\r\\nB: c\"}", "one line"},
        {"preset: s3, synthetic: {body: a, events: {data: b}}", "body or events"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_null(configure(cases[i][0]));
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_file_in_presets_is_built_in_and_well_formed),
        cmocka_unit_test(the_built_in_destinations_never_change),
        cmocka_unit_test(keys_beside_a_preset_win),
        cmocka_unit_test(a_choice_in_any_case_reaches_vaultd_in_the_spelling_that_it_knows),
        cmocka_unit_test(a_users_preset_is_a_file_whose_paths_start_beside_it),
        cmocka_unit_test(each_mistake_names_its_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
