/* OAuth 2.0 client credentials (RFC 6749, 4.4). */
#include "vaultd/inject/inject.h"

static bool split_client(const struct injection *job, struct slice *id, struct slice *secret)
{
    *id = injection_setting(job, "client_id");
    *secret = job->secret;
    return id->len || (slice_cut(job->secret, ':', id, secret) && id->len && secret->len);
}

static int check_client(struct injection *job)
{
    struct slice id, secret;

    if (!split_client(job, &id, &secret))
        return refuse_secret(job, "the secret must be CLIENT_ID:CLIENT_SECRET, since inject has no "
                                  "client_id");
    return injection_check_line(job);
}

static void add_field(struct buffer *form, const char *name, struct slice value)
{
    if (value.len == 0)
        return;
    buffer_printf(form, "&%s=", name);
    percent_encode(form, value, "");
}

/* RFC 6749, 2.3.1: both parts are form-encoded first. */
static int add_authorization(struct injection *job, json_t *exchange, struct slice id,
                             struct slice secret)
{
    AUTO(buffer_release) struct buffer pair = {.sensitive = true};
    AUTO(buffer_release) struct buffer value = {.sensitive = true};

    percent_encode(&pair, id, "");
    buffer_append(&pair, SLICE(":"));
    percent_encode(&pair, secret, "");
    injection_basic(job, &value, buffer_slice(&pair));
    return injection_add(job, exchange, "headers", SLICE("Authorization"), buffer_slice(&value));
}

static int apply_client(struct injection *job)
{
    AUTO(buffer_release) struct buffer form = {.sensitive = true};
    bool in_body = slice_equal(injection_setting(job, "client_auth"), SLICE("body"));
    struct slice id, secret;

    split_client(job, &id, &secret);
    injection_mask(job, secret);
    buffer_append(&form, SLICE("grant_type=client_credentials"));
    add_field(&form, "scope", injection_setting(job, "scope"));
    add_field(&form, "audience", injection_setting(job, "audience"));
    if (in_body) {
        add_field(&form, "client_id", id);
        add_field(&form, "client_secret", secret);
    }

    json_t *exchange = json_pack(
        "{ss,s[{ss,ss},{ss,ss}],ss,ss,ss,ss}", "url", injection_setting(job, "token_url").ptr,
        "headers", "name", "Content-Type", "value", "application/x-www-form-urlencoded", "name",
        "Accept", "value", "application/json", "body", buffer_string(&form), "token_field",
        "access_token", "header", injection_setting(job, "header").ptr, "format",
        injection_setting(job, "format").ptr);
    json_object_set_new(job->directives, "exchange", exchange);
    return in_body ? 0 : add_authorization(job, exchange, id, secret);
}

const struct injector oauth2_injector = {"oauth2", INJECTOR_EXCHANGES, check_client, apply_client};
