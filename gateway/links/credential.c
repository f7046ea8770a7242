#include "gateway/links/credential.h"

#include "common/base/memory.h"

static struct slice slice_of_json(const json_t *string)
{
    return (struct slice){json_string_value(string), json_string_length(string)};
}

static int parse_directives(json_t *list, struct directive **directives, size_t *count)
{
    size_t i;
    json_t *each;

    if (list && !json_is_array(list))
        return -EBADMSG;
    json_array_foreach(list, i, each) {
        struct directive *directive = ARRAY_PUSH(*directives, *count);

        directive->name = slice_of_json(json_object_get(each, "name"));
        directive->value = slice_of_json(json_object_get(each, "value"));
        if (!directive->name.len || !directive->value.ptr)
            return -EBADMSG;
    }
    return 0;
}

/* JSON strings are parsed without JSON_ALLOW_NUL, so they end where C's do. */
int credential_parse_headers(json_t *list, struct directive **headers, size_t *count)
{
    if (parse_directives(list, headers, count) < 0)
        return -EBADMSG;
    for (size_t i = 0; i < *count; i++)
        if (strpbrk((*headers)[i].name.ptr, "\r\n: ") || strpbrk((*headers)[i].value.ptr, "\r\n"))
            return -EBADMSG;
    return 0;
}

static struct mask *parse_mask(json_t *list)
{
    AUTO(free) struct slice *texts = xcalloc(json_array_size(list) + 1, sizeof(*texts));
    size_t i;
    json_t *each;

    json_array_foreach(list, i, each)
        texts[i] = slice_of_json(each);
    return mask_new(texts, json_array_size(list));
}

struct credential *credential_parse(json_t *result, bool redact)
{
    AUTO(credential_unref) struct credential *credential = NEW(struct credential);

    credential->references = 1;
    credential->source = json_incref(result);
    if (!json_is_object(result) ||
        credential_parse_headers(json_object_get(result, "headers"), &credential->headers,
                                 &credential->header_count) < 0 ||
        parse_directives(json_object_get(result, "query"), &credential->query,
                         &credential->query_count) < 0)
        return NULL;

    credential->path = slice_of_json(json_object_get(result, "path"));
    if (credential->path.len && strpbrk(credential->path.ptr, "\r\n ?#"))
        return NULL;
    credential->cache_key = json_string_value(json_object_get(result, "cache_key"));
    credential->exchange = json_object_get(result, "exchange");
    if (redact)
        credential->mask = parse_mask(json_object_get(result, "mask"));
    return TAKE_PTR(credential);
}

bool credential_sets_header(const struct credential *credential, struct slice name)
{
    for (size_t i = 0; credential && i < credential->header_count; i++)
        if (slice_equal_nocase(credential->headers[i].name, name))
            return true;
    return false;
}

struct credential *credential_ref(struct credential *credential)
{
    if (credential)
        credential->references++;
    return credential;
}

void credential_unref(struct credential *credential)
{
    if (!credential || --credential->references)
        return;
    mask_unref(credential->mask);
    json_decref(credential->source);
    free(credential->headers);
    free(credential->query);
    free(credential);
}
