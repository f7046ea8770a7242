#include "vaultd/inject/inject.h"

#include <ctype.h>

static const struct injector *const injectors[] = {
    &header_injector, &query_injector,  &path_injector,       &basic_injector,
    &sigv4_injector,  &oauth2_injector, &github_app_injector,
};

int injector_find(const json_t *settings, const struct injector **injector, struct error *error)
{
    struct slice type = slice_of(json_text_at(settings, "type"));

    for (size_t i = 0; i < ARRAY_LEN(injectors); i++) {
        if (slice_equal(type, slice_of(injectors[i]->type))) {
            *injector = injectors[i];
            return 0;
        }
    }
    return error_set_code(error, EINVAL, "bad_params", "vaultd knows no injection of type '%.*s'",
                          SLICE_ARG(type));
}

int injection_check(const json_t *settings, struct slice secret, struct error *error)
{
    struct injection job = {.settings = settings, .secret = secret, .error = error};
    const struct injector *injector;
    int r = injector_find(settings, &injector, error);

    if (r < 0)
        return r;
    return secret.len ? injector->check(&job) : refuse_secret(&job, "the secret is empty");
}

struct slice injection_setting(const struct injection *job, const char *name)
{
    const char *text = json_text_at(job->settings, name);

    return slice_of(text ? text : "");
}

static int check_line(struct injection *job, struct slice text)
{
    AUTO(json_decref) json_t *valid = json_stringn(text.ptr, text.len);

    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];

        if (byte == '\r' || byte == '\n')
            return refuse_secret(job, "the secret has more than one line; give the key alone, with "
                                      "no empty line after it");
        if (iscntrl(byte))
            return refuse_secret(job, "the secret holds a control character at byte %zu", i + 1);
    }
    return valid ? 0 : refuse_secret(job, "the secret is not UTF-8 text");
}

int injection_check_line(struct injection *job)
{
    return check_line(job, job->secret);
}

static json_t *list_at(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

int injection_add(struct injection *job, json_t *object, const char *key, struct slice name,
                  struct slice value)
{
    int r = check_line(job, name);

    if (r >= 0)
        r = check_line(job, value);
    if (r == 0)
        json_array_append_new(
            list_at(object, key),
            json_pack("{ss%,ss%}", "name", name.ptr, name.len, "value", value.ptr, value.len));
    return r;
}

void injection_mask(struct injection *job, struct slice text)
{
    json_array_append_new(list_at(job->directives, "mask"), json_stringn(text.ptr, text.len));
}

void injection_basic(struct injection *job, struct buffer *out, struct slice pair)
{
    buffer_append(out, SLICE("Basic "));
    size_t start = buffer_len(out);
    base64_encode(out, pair);
    injection_mask(job, slice_skip(buffer_slice(out), start));
}

void percent_encode(struct buffer *out, struct slice text, const char *kept)
{
    static const char digits[] = "0123456789ABCDEF";

    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];

        if (isalnum(byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte))))
            buffer_append(out, (struct slice){&text.ptr[i], 1});
        else
            buffer_append(out,
                          (struct slice){(char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3});
    }
}
