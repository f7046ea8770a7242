/* The injections that send the secret itself: in a header, the query or the path, or as Basic. */
#include "common/config/vault.h"
#include "vaultd/inject/inject.h"

/* HTTP strips spaces around a value (RFC 9110, 5.5), and they are nearly always a slip. */
static int check_key(struct injection *job)
{
    int r = injection_check_line(job);

    if (r == 0 &&
        (slice_starts_with(job->secret, SLICE(" ")) || slice_ends_with(job->secret, SLICE(" "))))
        return refuse_secret(job, "the secret starts or ends with a space; give the key alone");
    return r;
}

/* Puts `secret` in the setting's format. */
static int fill_format(struct injection *job, const char *setting, struct slice secret,
                       struct buffer *out)
{
    struct slice format = injection_setting(job, setting);
    const char *place = strstr(format.ptr, SECRET_PLACEHOLDER);

    if (!place)
        return error_set_code(job->error, EINVAL, "bad_params", "the format has no {secret}");

    buffer_append(out, slice_head(format, place - format.ptr));
    buffer_append(out, secret);
    buffer_append(out, slice_of(place + strlen(SECRET_PLACEHOLDER)));
    injection_mask(job, job->secret);
    return 0;
}

static int apply_header(struct injection *job)
{
    AUTO(buffer_release) struct buffer value = {.sensitive = true};

    return fill_format(job, "format", job->secret, &value)
               ?: injection_add(job, job->directives, "headers", injection_setting(job, "header"),
                                buffer_slice(&value));
}

static int apply_path(struct injection *job)
{
    AUTO(buffer_release) struct buffer encoded = {.sensitive = true};
    AUTO(buffer_release) struct buffer path = {.sensitive = true};

    percent_encode(&encoded, job->secret, ":@=+"); /* RFC 3986, 3.3 lets a segment hold these. */
    if (!slice_equal(buffer_slice(&encoded), job->secret))
        injection_mask(job, buffer_slice(&encoded));
    return fill_format(job, "path", buffer_slice(&encoded), &path)
               ?: json_object_set_new(job->directives, "path", json_string(buffer_string(&path)));
}

static int apply_query(struct injection *job)
{
    injection_mask(job, job->secret);
    return injection_add(job, job->directives, "query", injection_setting(job, "query"),
                         job->secret);
}

static int check_basic(struct injection *job)
{
    if (!json_object_get(job->settings, "username") &&
        !memchr(job->secret.ptr, ':', job->secret.len))
        return refuse_secret(job, "the secret must be USER:PASSWORD, since inject has no username");
    return injection_check_line(job);
}

static int apply_basic(struct injection *job)
{
    AUTO(buffer_release) struct buffer pair = {.sensitive = true};
    AUTO(buffer_release) struct buffer value = {.sensitive = true};
    struct slice user = injection_setting(job, "username"), password = job->secret;
    bool holds_both = !json_object_get(job->settings, "username");

    if (holds_both)
        slice_cut(job->secret, ':', &user, &password);
    buffer_append(&pair, user);
    buffer_append(&pair, SLICE(":"));
    buffer_append(&pair, password);

    /* Some APIs take their key as the user, with no password or with a stand-in. */
    bool stands_in = password.len <= 1 || slice_equal(password, SLICE("x-oauth-basic"));
    bool user_is_key = holds_both && stands_in && user.len > 1;
    injection_mask(job, user_is_key ? user : password);
    injection_basic(job, &value, buffer_slice(&pair));
    return injection_add(job, job->directives, "headers", SLICE("Authorization"),
                         buffer_slice(&value));
}

const struct injector header_injector = {"header", INJECTOR_FIXED, check_key, apply_header};
const struct injector query_injector = {"query", INJECTOR_FIXED, check_key, apply_query};
const struct injector path_injector = {"path", INJECTOR_FIXED, check_key, apply_path};
const struct injector basic_injector = {"basic", INJECTOR_FIXED, check_basic, apply_basic};
