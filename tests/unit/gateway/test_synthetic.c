#include "common/config/config.h"
#include "gateway/reply/synthetic.h"
#include "tests/unit/unit.h"

static bool wants_stream(const char *body)
{
    struct synthetic_probe probe = {0};

    for (; *body; body++)
        synthetic_probe_feed(&probe, (struct slice){body, 1});
    return memmem(probe.fields, probe.len, "&stream=true", strlen("&stream=true"));
}

TEST(only_the_requests_own_stream_key_counts)
{
    assert_true(wants_stream("{\"messages\":[{\"content\":\"}\"}], \"stream\" : true}"));
    assert_false(wants_stream("{\"stream\":false}"));
    assert_false(wants_stream("{\"prompt\":\"\\\"stream\\\":true,\"}"));
    assert_false(wants_stream("{\"metadata\":{\"stream\":true}}"));
}

TEST(the_first_reply_that_fits_is_chosen)
{
    static const struct {
        const char *method, *path, *query;
        bool stream;
        const char *body;
    } cases[] = {
        {"POST", "/v1/messages", "", true, "event: own\ndata: 1\n\ndata: 2\n\n"},
        {"POST", "/v1/messages", "beta=true", false, "msg_synthetic"},
        {"GET", "/b", "x&list=2", false, "listing"},
        {"PUT", "/b", "list=2", false, "\"synthetic\":true"},
        {"GET", "/b", "lists=2", false, "\"synthetic\":true"},
    };
    AUTO(config_free) struct config *config = NULL;
    struct error error;

    assert_int_equal(
        config_parse(
            "/t.yaml",
            SLICE("version: 1\nproviders:\n  p:\n"
                  "    preset: anthropic\n    synthetic:\n"
                  "    - {stream: true, events: [{event: own, data: 1}, {data: 2}]}\n"
                  "    - {method: get, path_ends: [/a, /b], query: list, body: listing}\n"),
            &config, &error),
        0);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct synthetic_request request = {slice_of(cases[i].method), slice_of(cases[i].path),
                                            slice_of(cases[i].query),
                                            cases[i].stream ? SLICE("&stream=true") : SLICE("")};
        const struct synthetic_reply *reply = synthetic_choose(config->providers, &request);

        assert_contains(reply->body.ptr, cases[i].body);
        assert_string_equal(reply->content_type,
                            cases[i].stream ? "text/event-stream" : "application/json");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_requests_own_stream_key_counts),
        cmocka_unit_test(the_first_reply_that_fits_is_chosen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
