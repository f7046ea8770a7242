/* AWS Signature Version 4. The gateway gets a signature for one request, never the secret key. */
#include <ctype.h>

#include "common/base/cursor.h"
#include "vaultd/inject/inject.h"
#include "vaultd/inject/sigv4_canonical.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define PAYLOAD_HEADER "X-Amz-Content-SHA256"

#define refuse_request(job, ...) error_set_code((job)->error, EINVAL, "cannot_sign", __VA_ARGS__)

struct credentials {
    struct slice key_id, secret_key, session_token;
    json_t *document; /* Owns the slices, if the secret is JSON. */
};

static void auto_credentials_release(struct credentials *credentials)
{
    json_decref(credentials->document);
}

static bool is_key_byte(uint8_t byte)
{
    return isgraph(byte) && byte != ',';
}

static bool is_key(struct slice text)
{
    struct cursor cursor = cursor_of(text);

    return cursor_span(&cursor, is_key_byte).len > 0 && cursor_finished(&cursor);
}

static int read_credentials(struct injection *job, struct credentials *into)
{
    struct slice rest;

    if (slice_starts_with(job->secret, SLICE("{"))) {
        into->document = json_loadb(job->secret.ptr, job->secret.len, JSON_REJECT_DUPLICATES, NULL);
        into->key_id = slice_of(json_text_at(into->document, "AccessKeyId"));
        into->secret_key = slice_of(json_text_at(into->document, "SecretAccessKey"));
        into->session_token = slice_of(json_text_at(into->document, "SessionToken"));
    } else {
        slice_cut(job->secret, ':', &into->key_id, &rest);
        slice_cut(rest, ':', &into->secret_key, &into->session_token);
    }

    if (!is_key(into->key_id) || !is_key(into->secret_key) ||
        (into->session_token.len && !is_key(into->session_token)))
        return refuse_secret(job, "the secret must be KEY_ID:SECRET_KEY[:SESSION_TOKEN] on one "
                                  "line, or the JSON of `aws configure export-credentials`");
    return 0;
}

static int check_credentials(struct injection *job)
{
    AUTO(credentials_release) struct credentials credentials = {0};

    return read_credentials(job, &credentials);
}

struct signed_request {
    const char *method, *host, *path, *query, *body_sha256;
    int has_body;
    json_t *headers;
};

static int read_request(struct injection *job, struct signed_request *request)
{
    const json_t *header;
    size_t index;

    if (json_unpack((json_t *)job->request, "{ss,ss,ss,s?s,s?o,s?b,s?s}", "method",
                    &request->method, "host", &request->host, "path", &request->path, "query",
                    &request->query, "headers", &request->headers, "has_body", &request->has_body,
                    "body_sha256", &request->body_sha256) < 0)
        return error_set_code(job->error, EINVAL, "bad_params",
                              "a signature needs request: {method, host, path, query, headers}");
    json_array_foreach(request->headers, index, header) {
        if (!json_text_at(header, "name") || !json_text_at(header, "value"))
            return error_set_code(job->error, EINVAL, "bad_params",
                                  "each of request.headers needs a name and a value");
    }
    return 0;
}

static const char *find_header(const json_t *headers, const char *name)
{
    const json_t *header;
    size_t index;

    json_array_foreach(headers, index, header) {
        if (strcasecmp(json_text_at(header, "name"), name) == 0)
            return json_text_at(header, "value");
    }
    return NULL;
}

/* The gateway streams bodies, so their hash is the client's word unless the gateway has its own. */
static int choose_payload(struct injection *job, const struct signed_request *request, bool s3,
                          const char **payload)
{
    const char *claimed = find_header(request->headers, PAYLOAD_HEADER);

    if (slice_starts_with(slice_of(claimed), SLICE("STREAMING-AWS4-")))
        return refuse_request(job, "the client signs each chunk of the body with its placeholder "
                                   "key; turn off its chunked payload signing");
    if (claimed && !is_key(slice_of(claimed)))
        return refuse_request(job, "x-amz-content-sha256 must be one word: the body's hash in hex, "
                                   "or UNSIGNED-PAYLOAD");
    if (claimed || request->body_sha256)
        *payload = claimed ? claimed : request->body_sha256;
    else if (!request->has_body)
        *payload = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    else if (s3)
        *payload = "UNSIGNED-PAYLOAD";
    else
        return refuse_request(job, "this service needs the body's hash; send it in the header "
                                   "x-amz-content-sha256");
    return 0;
}

/* Ours, and those of the client's that AWS wants signed. Others may change on the way. */
static json_t *choose_headers(const struct injection *job, const struct signed_request *request)
{
    json_t *ours = json_object_get(job->directives, "headers"), *header;
    json_t *chosen = json_pack("[{ss,ss}]", "name", "host", "value", request->host);
    size_t index;

    json_array_extend(chosen, ours);
    json_array_foreach(request->headers, index, header) {
        const char *name = json_text_at(header, "name");

        if (!find_header(ours, name) &&
            (strncasecmp(name, "x-amz-", 6) == 0 || strcasecmp(name, "content-type") == 0 ||
             strcasecmp(name, "content-md5") == 0))
            json_array_append(chosen, header);
    }
    return chosen;
}

static struct digest hash_request(const struct injection *job, const struct signed_request *request,
                                  bool s3, const char *payload, struct buffer *names)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};
    AUTO(json_decref) json_t *headers = choose_headers(job, request);

    buffer_printf(&text, "%s\n", request->method);
    canonical_path(&text, slice_of(request->path), s3);
    buffer_append(&text, SLICE("\n"));
    canonical_query(&text, slice_of(request->query));
    buffer_append(&text, SLICE("\n"));
    canonical_headers(&text, names, headers);
    buffer_printf(&text, "\n%s\n%s", buffer_string(names), payload);
    return sha256(buffer_slice(&text));
}

/* The signing key is a chain of HMACs over the parts of the scope. */
static struct digest sign(struct slice secret_key, struct slice scope, struct slice message)
{
    AUTO(buffer_release) struct buffer seed = {.sensitive = true};
    struct slice part;

    buffer_append(&seed, SLICE("AWS4"));
    buffer_append(&seed, secret_key);
    slice_cut(scope, '/', &part, &scope);
    struct digest key = hmac_sha256(buffer_slice(&seed), part);
    while (scope.len) {
        slice_cut(scope, '/', &part, &scope);
        key = hmac_sha256(BYTES_OF(key.bytes), part);
    }

    struct digest signature = hmac_sha256(BYTES_OF(key.bytes), message);
    explicit_bzero(&key, sizeof(key));
    return signature;
}

static int add_header(struct injection *job, const char *name, struct slice value)
{
    return injection_add(job, job->directives, "headers", slice_of(name), value);
}

static int add_authorization(struct injection *job, const struct credentials *credentials,
                             const char *time, struct digest request_hash, const char *names)
{
    AUTO(buffer_release) struct buffer scope = {0};
    AUTO(buffer_release) struct buffer message = {0};
    AUTO(buffer_release) struct buffer value = {.sensitive = true};

    buffer_printf(&scope, "%.8s/%s/%s/aws4_request", time, injection_setting(job, "region").ptr,
                  injection_setting(job, "service").ptr);
    buffer_printf(&message, ALGORITHM "\n%s\n%s\n%s", time, buffer_string(&scope),
                  digest_format(request_hash).text);

    struct digest_text signature =
        digest_format(sign(credentials->secret_key, buffer_slice(&scope), buffer_slice(&message)));
    buffer_printf(&value, ALGORITHM " Credential=%.*s/%s, SignedHeaders=%s, Signature=%s",
                  SLICE_ARG(credentials->key_id), buffer_string(&scope), names, signature.text);
    injection_mask(job, slice_of(signature.text));
    return add_header(job, "Authorization", buffer_slice(&value));
}

/* Others that start with "s3", such as s3tables, sign as the rest of AWS does. */
static bool signs_as_s3(struct slice service)
{
    static const char *const names[] = {"s3", "s3-object-lambda", "s3-outposts", "s3express"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (slice_equal(service, slice_of(names[i])))
            return true;
    return false;
}

static int apply_signature(struct injection *job)
{
    AUTO(credentials_release) struct credentials credentials = {0};
    AUTO(buffer_release) struct buffer names = {0};
    bool s3 = signs_as_s3(injection_setting(job, "service"));
    struct signed_request request = {0};
    const char *payload = NULL;
    char time[sizeof("20260131T120000Z")];

    strftime(time, sizeof(time), "%Y%m%dT%H%M%SZ", gmtime(&job->now));
    int r = read_credentials(job, &credentials);
    if (r >= 0)
        r = read_request(job, &request);
    if (r >= 0)
        r = choose_payload(job, &request, s3, &payload);
    if (r >= 0)
        r = add_header(job, "X-Amz-Date", slice_of(time));
    if (r == 0 && s3)
        r = add_header(job, PAYLOAD_HEADER, slice_of(payload));
    if (r == 0 && credentials.session_token.len) {
        injection_mask(job, credentials.session_token);
        r = add_header(job, "X-Amz-Security-Token", credentials.session_token);
    }
    if (r < 0)
        return r;

    struct digest request_hash = hash_request(job, &request, s3, payload, &names);
    return add_authorization(job, &credentials, time, request_hash, buffer_string(&names));
}

const struct injector sigv4_injector = {"sigv4", INJECTOR_SIGNS, check_credentials,
                                        apply_signature};
