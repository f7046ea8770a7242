/* A token endpoint's reply gives one clean header, whose token is masked, or an error that quotes
 * none of it. */
#include "gateway/upstream/token_reply.h"
#include "common/base/clock.h"
#include "gateway/links/credential.h"
#include "tests/fuzz/property.h"

#define ECHOED "s3cr3t"

static void check_header(const struct fetched_token *token, const char *text, bool is_basic)
{
    AUTO(credential_unref)
    struct credential *credential = credential_parse(token->directives, true);
    AUTO(buffer_release) struct buffer expected = {0}, pair = {0};

    REQUIRE(credential && credential->header_count == 1 && credential->query_count == 0);
    buffer_printf(&pair, "user:%s", text);
    buffer_printf(&expected, "%s %s", is_basic ? "Basic" : "Bearer", is_basic ? "" : text);
    if (is_basic)
        base64_encode(&expected, buffer_slice(&pair));
    REQUIRE(slice_equal(credential->headers->value, buffer_slice(&expected)));
    REQUIRE(!strcmp(
        json_string_value(json_array_get(json_object_get(token->directives, "mask"), 0)), text));
    REQUIRE(token->lifetime <= DAY);
}

static bool check(struct slice input)
{
    bool is_basic = input.len % 2;
    AUTO(json_decref) json_t *reply = json_loadb(input.ptr, input.len, 0, NULL);
    AUTO(json_decref)
    json_t *exchange =
        json_pack("{s:s,s:s,s:s,s:s*}", "token_field", "access_token", "header", "Authorization",
                  "format", "Bearer {secret}", "username", is_basic ? "user" : NULL);
    struct fetched_token token = {0};
    struct error error;

    REQUIRE(token_reply_parse(exchange, 401, input, &token, &error) < 0 && !token.directives);
    REQUIRE(!strstr(error.message, ECHOED));
    if (token_reply_parse(exchange, 200, input, &token, &error) < 0) {
        REQUIRE(!strstr(error.message, ECHOED) && !token.directives);
        return false;
    }
    REQUIRE(json_text_at(reply, "access_token"));
    check_header(&token, json_text_at(reply, "access_token"), is_basic);
    json_decref(token.directives);
    return true;
}

static void seed(seed_sink add)
{
    add(SLICE(
        "{\"access_token\": \"abc.DEF-123\", \"token_type\": \"bearer\", \"expires_in\": 3599}"));
    add(SLICE("{\"access_token\": \"a\\u0062c\", \"expires_in\": \"86400\", \"x\": [1e308]}"));
    add(SLICE("{\"access_token\": \"ghs_x\", \"expires_at\": \"2030-01-31T12:00:00+01:00\"}"));
    add(SLICE("{\"error\": \"invalid_client\", \"error_description\": \"" ECHOED "\"}"));
}

const struct property token_reply_property = {seed, check};
