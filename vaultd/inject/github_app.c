/* A GitHub App's installation token. The gateway buys it with a JWT that is signed here, and so
 * never sees the App's private key. */
#include <openssl/err.h>
#include <openssl/pem.h>

#include "vaultd/inject/inject.h"

/* GitHub asks for a minute's allowance for clock drift, and accepts ten minutes at most. */
#define JWT_BACKDATE 60
#define JWT_LIFETIME 300

DEFINE_AUTO(BIO *, BIO_free)
DEFINE_AUTO(EVP_PKEY *, EVP_PKEY_free)
DEFINE_AUTO(EVP_MD_CTX *, EVP_MD_CTX_free)

static int read_key(struct injection *job, EVP_PKEY **key)
{
    AUTO(BIO_free) BIO *pem = BIO_new_mem_buf(job->secret.ptr, job->secret.len);

    *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, ""); /* The empty passphrase stops a prompt. */
    ERR_clear_error();
    if (!*key || !EVP_PKEY_is_a(*key, "RSA") || EVP_PKEY_get_bits(*key) < 2048)
        return refuse_secret(job, "the secret must be the App's RSA private key, as the .pem file "
                                  "that GitHub gave you; pass it with --file");
    return 0;
}

static int check_key(struct injection *job)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *key = NULL;

    return read_key(job, &key);
}

/* RFC 7515, 2 */
static void base64url_encode(struct buffer *out, struct slice bytes)
{
    AUTO(buffer_release) struct buffer plain = {.sensitive = true};

    base64_encode(&plain, bytes);
    for (const char *c = buffer_string(&plain); *c && *c != '='; c++)
        buffer_append(out, (struct slice){*c == '+' ? "-" : *c == '/' ? "_" : c, 1});
}

static int write_jwt(struct injection *job, EVP_PKEY *key, struct buffer *jwt)
{
    AUTO(json_decref)
    json_t *claims =
        json_pack("{sI,sI,ss}", "iat", (json_int_t)job->now - JWT_BACKDATE, "exp",
                  (json_int_t)job->now + JWT_LIFETIME, "iss", injection_setting(job, "app_id").ptr);
    AUTO(free) char *payload = json_dumps(claims, JSON_COMPACT);
    AUTO(secret_free) struct secret *signature = secret_new(EVP_PKEY_get_size(key));
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *signer = EVP_MD_CTX_new();

    base64url_encode(jwt, SLICE("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"));
    buffer_append(jwt, SLICE("."));
    base64url_encode(jwt, slice_of(payload));
    if (!signer || EVP_DigestSignInit_ex(signer, NULL, "SHA256", NULL, NULL, key, NULL) != 1 ||
        EVP_DigestSign(signer, signature->bytes, &signature->len,
                       (const uint8_t *)buffer_slice(jwt).ptr, buffer_len(jwt)) != 1) {
        ERR_clear_error();
        return refuse_secret(job, "the App's private key cannot sign; store it again");
    }
    buffer_append(jwt, SLICE("."));
    base64url_encode(jwt, secret_slice(signature));
    return 0;
}

static json_t *describe_exchange(const struct injection *job)
{
    AUTO(json_decref)
    json_t *scope =
        json_pack("{sO*}", "repositories", json_object_get(job->settings, "repositories"));
    AUTO(free) char *body = json_dumps(scope, JSON_COMPACT);
    AUTO(buffer_release) struct buffer url = {0};
    struct slice api = injection_setting(job, "api_url");

    api.len -= slice_ends_with(api, SLICE("/"));
    buffer_printf(&url, "%.*s/app/installations/%s/access_tokens", SLICE_ARG(api),
                  injection_setting(job, "installation_id").ptr);
    return json_pack("{ss,s[{ss,ss},{ss,ss},{ss,ss}],ss,ss,ss,ss,ss*}", "url", buffer_string(&url),
                     "headers", "name", "Content-Type", "value", "application/json", "name",
                     "Accept", "value", "application/vnd.github+json", "name", "User-Agent",
                     "value", "tower/" TOWER_VERSION, "body", body, "token_field", "token",
                     "header", "Authorization", "format", "Bearer {secret}", "username",
                     json_text_at(job->settings, "username"));
}

static int apply_key(struct injection *job)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *key = NULL;
    AUTO(buffer_release) struct buffer jwt = {.sensitive = true};
    AUTO(buffer_release) struct buffer value = {.sensitive = true};
    int r = read_key(job, &key);

    if (r >= 0)
        r = write_jwt(job, key, &jwt);
    if (r < 0)
        return r;

    json_t *exchange = describe_exchange(job);
    json_object_set_new(job->directives, "exchange", exchange);
    injection_mask(job, buffer_slice(&jwt));
    buffer_append(&value, SLICE("Bearer "));
    buffer_append(&value, buffer_slice(&jwt));
    return injection_add(job, exchange, "headers", SLICE("Authorization"), buffer_slice(&value));
}

const struct injector github_app_injector = {"github_app", INJECTOR_EXCHANGES, check_key,
                                             apply_key};
