#include "gateway/upstream/token_reply.h"

#include <time.h>

#include "common/base/clock.h"

#define LIFETIME_UNSTATED (5 * MINUTE)
#define LIFETIME_MAX DAY

static const char *member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* RFC 6749 section 5.2. */
static const char *standard_error(const json_t *reply)
{
    static const char *const codes[] = {"invalid_request",        "invalid_client",
                                        "invalid_grant",          "unauthorized_client",
                                        "unsupported_grant_type", "invalid_scope"};

    for (size_t i = 0; i < ARRAY_LEN(codes); i++)
        if (strcmp(member(reply, "error"), codes[i]) == 0)
            return codes[i];
    return "no token";
}

static double seconds_left(const json_t *reply)
{
    const json_t *expires_in = json_object_get(reply, "expires_in");
    struct tm at = {0};
    uint64_t seconds;

    if (json_is_number(expires_in))
        return json_number_value(expires_in);
    /* Microsoft's older endpoints send the number as a string. */
    if (text_parse_uint(slice_of(member(reply, "expires_in")), UINT32_MAX, &seconds) == 0)
        return (double)seconds;
    if (strptime(member(reply, "expires_at"), "%Y-%m-%dT%H:%M:%S%z", &at)) {
        long offset = at.tm_gmtoff;

        return difftime(timegm(&at) - offset, time(NULL));
    }
    return (double)LIFETIME_UNSTATED / SECOND;
}

static uint64_t lifetime_of(const json_t *reply)
{
    double lifetime = seconds_left(reply) * SECOND;

    if (lifetime <= 0)
        return 0;
    return lifetime < LIFETIME_MAX ? (uint64_t)lifetime : LIFETIME_MAX;
}

static void write_header_value(struct buffer *out, const json_t *exchange, const char *token)
{
    const char *format = member(exchange, "format"), *hole = strstr(format, "{secret}");

    if (json_object_get(exchange, "username")) {
        AUTO(buffer_release) struct buffer pair = {.sensitive = true};

        buffer_printf(&pair, "%s:%s", member(exchange, "username"), token);
        buffer_append(out, SLICE("Basic "));
        base64_encode(out, buffer_slice(&pair));
    } else if (hole) {
        buffer_printf(out, "%.*s%s%s", (int)(hole - format), format, token,
                      hole + strlen("{secret}"));
    }
}

static bool fits_in_a_header(const char *token)
{
    for (const char *each = token; *each; each++)
        if (*each < ' ' || *each > '~')
            return false;
    return *token != '\0';
}

int token_reply_parse(const json_t *exchange, unsigned status, struct slice body,
                      struct fetched_token *token, struct error *error)
{
    AUTO(json_decref) json_t *reply = json_loadb(body.ptr, body.len, JSON_REJECT_DUPLICATES, NULL);
    AUTO(buffer_release) struct buffer value = {.sensitive = true};
    const char *text = member(reply, member(exchange, "token_field"));

    if (status / 100 != 2 || !fits_in_a_header(text))
        return error_set(error, EACCES,
                         "it answered %u with %s; check the stored secret and the provider's "
                         "`inject`",
                         status, standard_error(reply));
    write_header_value(&value, exchange, text);
    token->lifetime = lifetime_of(reply);
    token->directives =
        json_pack("{s:[{s:s, s:s}], s:[s]}", "headers", "name", member(exchange, "header"), "value",
                  buffer_string(&value), "mask", text);
    return 0;
}
