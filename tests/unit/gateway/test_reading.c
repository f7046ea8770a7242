#include <zstd.h>

#include "common/base/memory.h"
#include "gateway/json/key_set.h"
#include "gateway/reading/reading.h"
#include "tests/unit/gateway/presets.h"
#include "tests/unit/unit.h"

#define OLD "1111111111111111111111111111111111111111"
#define ZERO "0000000000000000000000000000000000000000"
#define UPDATE(ref) (OLD " " OLD " " ref)
#define FORM "Content-Type: multipart/form-data; boundary=\"b\"\r\n"
#define PART(name, value)                                                                          \
    "--b\r\nContent-Disposition: form-data; name=\"" name "\"\r\n\r\n" value "\r\n"

static struct forecast forecast;

/* "kind=name kind=name", or "! " and the fault. The body comes a byte at a time. */
static const char *read_bytes(const char *call, const char *headers, struct slice body)
{
    static char found[1024];
    AUTO(free)
    char *text =
        xasprintf("POST / HTTP/1.1\r\nHost: a\r\n%sContent-Length: %zu\r\n\r\n", headers, body.len);
    AUTO(buffer_release) struct buffer out = {0};
    struct frame_request asked = {0};
    struct reading reading = {0};
    struct http_head head;
    AUTO(free) char *name = xstrndup(call, strcspn(call, " "));

    assert_true(http_request_parse(slice_of(text), 0, &head) > 0);
    slice_cut(slice_of(call + strlen(name) + 1), '?', &asked.normalised, &asked.query);
    reading_begin(&reading, provider_of_preset(name), (struct reading_needs){true, true}, &head,
                  &asked);
    for (size_t i = 0; i < body.len; i++)
        for (struct slice byte = {body.ptr + i, 1}; byte.len || reading.has_more;)
            reading_feed(&reading, &byte);
    reading_end(&reading);
    reading_describe(&reading, &asked);
    for (struct want want; want_next(&asked.wants, &want);)
        buffer_printf(&out, " %s=%.*s", want_field(want.kind), SLICE_ARG(want.name));
    if (findings_fault(&reading.findings))
        snprintf(found, sizeof(found), "! %s", findings_fault(&reading.findings));
    else
        snprintf(found, sizeof(found), "%s", buffer_string(&out) + (buffer_len(&out) > 0));
    forecast = reading_forecast(&reading);
    reading_release(&reading);
    return found;
}

/* With ' for ". */
static const char *read_json(const char *call, const char *body)
{
    AUTO(free) char *json = xstrdup(body);

    for (char *at = json; (at = strchr(at, '\'')); at++)
        *at = '"';
    return read_bytes(call, "", slice_of(json));
}

#define assert_wants(call, body, wants) assert_string_equal(read_json(call, body), wants)

TEST(a_url_is_judged_by_the_host_that_every_parser_sees)
{
    static const char *const cases[][2] = {
        {"https://A.test./x?y", "fetch=a.test:443"},
        {"HTTP://a.test:8080#b.test", "fetch=a.test:8080"},
        {"https:\\/\\/\\u0061.test", "fetch=a.test:443"},
        {"https://[::1]/", "fetch=[::1]:443"},
        {"data:image/png;base64,AAAA", ""},
        {"https://api.openai.com/v1/files/1", ""},
        {"https://ok.test@a.test/", "fetch="},
        {"https://ok.test\\\\.a.test/", "fetch="},
        {"https://ok.test%2f.a.test/", "fetch="},
        {"https://ok.test\\t.a.test/", "fetch="},
        {" https://a.test/", "fetch="},
        {"//a.test/", "fetch="},
        {"a.test", "fetch="},
        {"gs://bucket/a", "fetch="},
        {"http://2130706433/", "fetch="},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free) char *body = xasprintf("{'input':[{'image_url':'%s'}]}", cases[i][0]);

        assert_wants("openai /v1/responses", body, cases[i][1]);
    }

    AUTO(free) char *padded = xasprintf("{'image_url':'https://ok.test:%0600d@a.test/'}", 443);
    assert_wants("openai /v1/responses", padded, "fetch=");
}

TEST(no_key_that_the_runtime_chooses_hides_a_url)
{
    assert_wants("openai /v1/responses",
                 "{'prompt':{'variables':{'metadata':{'image_url':'http://a.test'}}}}",
                 "fetch=a.test:80");
    assert_wants("openai /v1/responses", "{'metadata':{'image_url':'http://a.test'}}", "");
    assert_wants("gemini /v1/x",
                 "{'contents':{'parts':{'file_data':{'FILE_URI':'http://a.test'}}}}",
                 "fetch=a.test:80");
    assert_wants("anthropic /v1/messages",
                 "{'model':'a','MODEL':'b','tool\xc5\xbf':[{'type':'new'}]}",
                 "model=a model=b server_tool=new");
}

TEST(a_search_is_harmless_only_by_its_own_plain_switch)
{
    static const char *const cases[][2] = {
        {"{'type':'web_search','external_web_access':false}", ""},
        {"{'external_web_access':false,'type':'web_search_2025_08_26'}", ""},
        {"{'type':'web_search','external_web_access':true}", "server_tool=web_search"},
        {"{'type':'web_search','externalWebAccess':false}", "server_tool=web_search"},
        {"{'type':'web_search','external_web_access':'false'}", "server_tool=web_search"},
        {"{'type':'web_search','external_web_access':[false]}", "server_tool=web_search"},
        {"{'type':'function','external_web_access':false},{'type':'web_search'}",
         "server_tool=web_search"},
        {"{'type':'web_search_preview','external_web_access':false}",
         "server_tool=web_search_preview"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free) char *body = xasprintf("{'tools':[%s]}", cases[i][0]);

        assert_wants("openai /v1/responses", body, cases[i][1]);
    }
}

TEST(a_model_is_found_in_the_path_and_the_query)
{
    assert_wants("gemini /v1beta/models/g-1:generateContent", "{}", "model=g-1");
    assert_wants("openai /openai/deployments/d/chat/completions", "{'model':'m'}",
                 "model=d model=m");
    assert_wants("openai /v1/realtime?a=b&%6dodel=a%2Fb", "", "model=a/b");
    assert_wants("openai /v1/responses", "{'model':'m:ONLINE'}",
                 "model=m:ONLINE server_tool=web_search");
}

TEST(what_two_parsers_could_read_differently_is_refused)
{
    static const char *const cases[][2] = {
        {"{'model':'a','mod\\u0065l':'b'}", "repeats a key"},
        {"{'model':'a'}{'model':'b'}", "follows"},
        {"\xef\xbb\xbf{}", "byte order mark"},
        {"{'a':'\xc0\xa2'}", "not UTF-8"},
        {"{'a':'\n'}", "control character"},
        {"{'a':NaN}", "no number"},
        {"{'a':1,}", "malformed"},
        {"{'a':1 /**/}", "malformed"},
        {"{'a':", "ends too soon"},
        {"model=a", "not a JSON object"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_contains(read_json("openai /v1/responses", cases[i][0]), cases[i][1]);
    assert_wants("openai /v1/responses", "{'a':{'b':1},'c':{'b':'\\ud83d'},'b':{'a':2}}", "");
    assert_contains(read_bytes("openai /v1/responses", "Content-Encoding: br\r\n", SLICE("{}")),
                    "Content-Encoding");
    assert_contains(
        read_bytes("openai /v1/responses", FORM "Connection: content-type\r\n", SLICE("--b--")),
        "Connection");
}

TEST(limits_have_their_own_refusals)
{
    AUTO(buffer_release) struct buffer deep = {0}, keys = {0}, models = {0};

    for (int i = 0; i < KEY_SET_MAX; i++) {
        buffer_printf(&deep, "[");
        buffer_printf(&keys, "%c'k%d':0", i ? ',' : '{', i);
        buffer_printf(&models, "%s{'model':'m%d'}", i ? "," : "[", i % 17);
    }
    assert_contains(read_json("openai /v1/responses", buffer_string(&deep)), "256 deep");
    assert_contains(read_json("openai /v1/responses", buffer_string(&keys)), "16384 keys");
    buffer_printf(&models, "]");
    assert_contains(read_json("openai /v1/responses", buffer_string(&models)), "16 models");
}

TEST(a_compressed_body_is_read_to_its_last_frame)
{
    const char *const zstd = "Content-Encoding: zstd\r\n";
    AUTO(free) char *start = xasprintf("{\"a\":\"%0900000d\",", 0);
    char packed[1024];
    size_t len = ZSTD_compress(packed, sizeof(packed), start, strlen(start), 1);

    len += ZSTD_compress(packed + len, sizeof(packed) - len, "\"model\":\"m\"}", 12, 1);
    assert_string_equal(read_bytes("openai /v1/responses", zstd, (struct slice){packed, len}),
                        "model=m");
    assert_contains(read_bytes("openai /v1/responses", zstd, (struct slice){packed, len - 1}),
                    "too soon");
    assert_contains(read_bytes("openai /v1/responses", zstd, SLICE("{\"model\":1}")), "not in its");
}

TEST(a_call_reserves_the_most_that_it_can_cost)
{
    read_json("anthropic /v1/messages",
              "{'model':'m','max_tokens':9000,'messages':[{'role':'user','content':'12345678'}]}");
    assert_int_equal(forecast.likely_input, 2);
    assert_int_equal(forecast_bound(&forecast), 9000 + 81);
    read_json("openai /v1/chat/completions", "{'max_tokens':9000,'n':3}");
    assert_int_equal(forecast.most_output, 27000);
    read_json("openai /v1/responses", "{'maxOutputTokens':1,'previous_response_id':'r'}");
    assert_int_equal(forecast_bound(&forecast), 1128000);
    read_json("anthropic /v1/messages/count_tokens", "{'max_tokens':9000}");
    assert_int_equal(forecast_bound(&forecast), 0);
    assert_wants("openai /v1/responses;/uploads/u/parts", "{'model':'m'}", "model=m");
    assert_int_equal(forecast.cost, COST_REPORTED);
}

TEST(a_form_is_read_as_its_fields_and_its_batch)
{
#define LINES PART("file", "{\"body\":{\"model\":\"m\",\"image_url\":\"http://a.test\"}}\n{}\n")
    const struct {
        struct slice body;
        const char *found;
    } cases[] = {
        {SLICE(LINES PART("purpose", "batch") "--b--\r\n"), "model=m fetch=a.test:80"},
        {SLICE(PART("purpose", "vision") LINES PART("purpose", "batch") "--b--"),
         "model=m fetch=a.test:80"},
        {SLICE(LINES PART("purpose", "user_data") "--b--"), ""},
        {SLICE(PART("purpose", "batch") PART("file", "plain text") "--b--"), ""},
        {SLICE(PART("purpose", "batch") PART("file", "x\n{}") "--b--"),
         "! it is not a JSON object or array"},
        {SLICE(PART("image[0][image_url]", "http://a.test") PART("model", "m") "--b--"),
         "fetch=a.test:80 model=m"},
        {SLICE(PART("mask", " {\"image_url\":\"http://a.test\"}") "--b--"), "fetch=a.test:80"},
        {SLICE(PART("_method", "put") "--b--"), "method_override=PUT"},
        {SLICE(PART("a", "x\n--b\n") "--b--"), "! the form's boundary appears within a part"},
        {SLICE(PART("a", "x") "--b--\r\n" PART("model", "m")), "! something follows the form"},
        {SLICE(PART("a", "x")), "! the form ends before its closing boundary"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(read_bytes("openai /v1/files", FORM, cases[i].body), cases[i].found);
    assert_contains(
        read_bytes("plain /", FORM, SLICE(PART("a\"; filename=\"; name=_method", "x") "--b--")),
        "one plain name");
    assert_wants("openai /v1/uploads", "{'purpose':'batch'}", "server_tool=batch_file");
}

TEST(an_override_is_found_in_any_spelling)
{
    assert_wants("plain /?a=1;%5fMethod=de%6Cete", "", "method_override=DELETE");
    assert_wants("plain /?$httpMethod=PUT&.method=LINK", "",
                 "method_override=PUT method_override=LINK");
    assert_wants("plain /?method=delete", "a=b&_method[]=+patch",
                 "method_override=DELETE method_override=PATCH");
    assert_wants("plain /?method=link&payment_method=delete&a=_method=PUT", "", "");
}

TEST(mcp_names_a_tool_only_where_it_is_called)
{
    assert_wants("desk /", "{'params':{'arguments':{'name':'x'},'name':'a'},'method':'tools/call'}",
                 "tool=a");
    assert_wants("desk /",
                 "[{'method':'ping'},{'method':'prompts/get','params':{'name':'a'}},{'result':{}}]",
                 "mcp_method=prompts/get");
    assert_contains(read_json("desk /", "{'method':'tools/call','params':{'name':'a','Name':'b'}}"),
                    "spelled");
    assert_contains(read_json("desk /", "{'method':'tools/call','params':['a']}"), "must be text");
    assert_contains(read_json("desk /", "{'method':['tools/call']}"), "must be text");
    assert_contains(read_json("desk /", "[[{'method':'tools/call'}]]"), "only objects");
}

static const char *push(const char *const *lines)
{
    AUTO(buffer_release) struct buffer body = {0};

    for (; *lines; lines++)
        buffer_printf(&body, "%04zx%s", strlen(*lines) + 4, *lines);
    buffer_printf(&body, "0000PACK");
    return read_bytes("git /a/b.git/git-receive-pack", "", buffer_slice(&body));
}
#define PUSH(...) push((const char *const[]){__VA_ARGS__, NULL})

TEST(a_push_is_read_as_git_reads_it)
{
#define SIGNED(...) PUSH("push-cert\n", "pusher a\n", "\n", __VA_ARGS__, "push-cert-end\n")
    assert_string_equal(
        PUSH("shallow " OLD, ZERO " " OLD " refs/heads/a", OLD " " ZERO " refs/tags/b\n"),
        "branch=refs/heads/a deletion=refs/tags/b");
    assert_string_equal(
        SIGNED(UPDATE("refs/heads/a\n"), "-----BEGIN SSH SIGNATURE-----\n", "AAAA\n"),
        "branch=refs/heads/a");
    assert_contains(SIGNED(UPDATE("refs/heads/a"), "/../main\n"), "not a list");
    assert_contains(SIGNED("-----BEGIN SSH SIGNATURE-----\n", UPDATE("refs/heads/main\n")),
                    "not a list");
    assert_contains(PUSH(UPDATE("refs/heads/a/../main")), "not a list");
    assert_wants("git /a/git-receive-pack/git-upload-pack", "0014command=ls-refs", "");
    assert_contains(read_json("git /a/b/GIT-receive-pack;x/", "0014command=ls-refs\n"), "not a");
    assert_contains(PUSH(UPDATE("HEAD")), "not a list");
    assert_contains(PUSH(UPDATE("refs/heads/a\n" OLD " " OLD " refs/heads/main")), "not a list");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_judged_by_the_host_that_every_parser_sees),
        cmocka_unit_test(no_key_that_the_runtime_chooses_hides_a_url),
        cmocka_unit_test(a_search_is_harmless_only_by_its_own_plain_switch),
        cmocka_unit_test(a_model_is_found_in_the_path_and_the_query),
        cmocka_unit_test(what_two_parsers_could_read_differently_is_refused),
        cmocka_unit_test(limits_have_their_own_refusals),
        cmocka_unit_test(a_compressed_body_is_read_to_its_last_frame),
        cmocka_unit_test(a_call_reserves_the_most_that_it_can_cost),
        cmocka_unit_test(a_form_is_read_as_its_fields_and_its_batch),
        cmocka_unit_test(an_override_is_found_in_any_spelling),
        cmocka_unit_test(mcp_names_a_tool_only_where_it_is_called),
        cmocka_unit_test(a_push_is_read_as_git_reads_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
