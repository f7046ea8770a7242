#include "gateway/http/token.h"

#include <openssl/evp.h>

#include "common/base/cursor.h"
#include "common/wire/frame.h"

#define RANDOM_PART_LEN 40

static bool is_runtime_token(struct slice credential)
{
    return slice_starts_with(credential, SLICE(TOKEN_PREFIX));
}

/* RFC 7617 §2. Clients put the token on either side of the colon. */
static struct slice from_basic(struct slice encoded, char storage[TOKEN_STORAGE_LEN])
{
    struct slice user, password;

    if (encoded.len > TOKEN_STORAGE_LEN / 3 * 4)
        return SLICE("");

    int len = EVP_DecodeBlock((uint8_t *)storage, (const uint8_t *)encoded.ptr, encoded.len);
    if (len < 0)
        return SLICE("");

    /* Padding decodes to NULs. */
    slice_cut((struct slice){storage, strnlen(storage, len)}, ':', &user, &password);
    return password.len == 0 || (is_runtime_token(user) && !is_runtime_token(password)) ? user
                                                                                        : password;
}

/* "Credential=KEY_ID/DATE/REGION/SERVICE/aws4_request, SignedHeaders=..., Signature=..." */
static struct slice from_signature(struct slice parameters)
{
    struct slice parameter, name, value, scope;

    while (http_list_next(&parameters, &parameter))
        if (slice_cut(parameter, '=', &name, &value) && slice_equal(name, SLICE("Credential"))) {
            slice_cut(value, '/', &value, &scope);
            return value;
        }
    return SLICE("");
}

static struct slice from_header(const struct http_header *header, char storage[TOKEN_STORAGE_LEN])
{
    struct slice scheme, rest;

    if (!(TOKEN_HEADERS & HEADER_BIT(header->id)))
        return SLICE("");
    /* Some APIs take the key in Authorization with no scheme. */
    if (!slice_cut(header->value, ' ', &scheme, &rest))
        return header->value;

    rest = http_trim(rest);
    if (slice_equal_nocase(scheme, SLICE("Basic")))
        return from_basic(rest, storage);
    if (slice_starts_with(scheme, SLICE("AWS4-")))
        return from_signature(rest);
    return rest;
}

static struct slice from_parameter(struct slice parameter)
{
    return slice_starts_with(parameter, SLICE("key=")) ? slice_skip(parameter, strlen("key="))
                                                       : SLICE("");
}

/* The first credential that `wanted` accepts. */
static struct slice search(const struct http_head *request, struct slice query,
                           char storage[TOKEN_STORAGE_LEN], bool (*wanted)(struct slice))
{
    static const enum header_id order[] = {HEADER_PROXY_AUTHORIZATION, HEADER_AUTHORIZATION,
                                           HEADER_X_API_KEY, HEADER_X_GOOG_API_KEY};
    struct slice credential, parameter;

    for (size_t place = 0; place < ARRAY_LEN(order); place++)
        for (size_t i = 0; http_head_has(request, order[place]) && i < request->header_count; i++)
            if (request->headers[i].id == order[place] &&
                wanted(credential = from_header(&request->headers[i], storage)))
                return credential;

    while (query.len) {
        slice_cut(query, '&', &parameter, &query);
        if (wanted(credential = from_parameter(parameter)))
            return credential;
    }
    return SLICE("");
}

static bool is_anything(struct slice credential)
{
    return credential.len > 0;
}

struct slice token_find(const struct http_head *request, struct slice query,
                        char storage[TOKEN_STORAGE_LEN])
{
    struct slice token = search(request, query, storage, is_runtime_token);

    return token.len ? token : search(request, query, storage, is_anything);
}

bool token_in_header(const struct http_header *header)
{
    char storage[TOKEN_STORAGE_LEN];

    return is_runtime_token(from_header(header, storage));
}

static bool is_base32_byte(uint8_t byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '2' && byte <= '7');
}

size_t token_offset_in(struct slice text)
{
    for (size_t at = 0; at + strlen(TOKEN_PREFIX) + RANDOM_PART_LEN <= text.len; at++) {
        struct cursor in = cursor_of(slice_skip(text, at));

        if (cursor_accept(&in, SLICE(TOKEN_PREFIX)) &&
            cursor_span(&in, is_base32_byte).len >= RANDOM_PART_LEN)
            return at;
    }
    return text.len;
}

struct slice token_in_text(struct slice text)
{
    return slice_head(slice_skip(text, token_offset_in(text)),
                      strlen(TOKEN_PREFIX) + RANDOM_PART_LEN);
}

struct slice token_in_named_header(const struct http_head *request, struct slice name)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (slice_equal_nocase(request->headers[i].name, name))
            return token_in_text(request->headers[i].value);
    return SLICE("");
}

struct slice token_in_named_parameter(struct slice query, struct slice name)
{
    for (struct slice each, value; name.len && query.len;) {
        slice_cut(query, '&', &each, &query);
        if (slice_cut(each, '=', &each, &value) && slice_equal(each, name))
            return token_in_text(value);
    }
    return SLICE("");
}

bool token_strip_query(struct buffer *out, struct slice query)
{
    bool more = query.len > 0, kept = false;

    while (more) {
        struct slice parameter;

        more = slice_cut(query, '&', &parameter, &query);
        if (is_runtime_token(from_parameter(parameter)))
            continue;
        buffer_append(out, kept ? SLICE("&") : SLICE("?"));
        buffer_append(out, parameter);
        kept = true;
    }
    return kept;
}
