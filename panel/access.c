#include "panel/access.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "common/base/text.h"

#define HTTP_PORT 80

static struct secret *as_hex(struct slice bytes)
{
    AUTO(buffer_release) struct buffer hex = {.sensitive = true};

    hex_encode(&hex, bytes);
    return secret_copy(buffer_slice(&hex));
}

void access_init(struct access *access, const struct secret *key_bytes)
{
    static const uint8_t purpose[] = "tower-panel cookie";
    AUTO(secret_free) struct secret *derived = secret_new(SHA256_DIGEST_LENGTH);

    if (!HMAC(EVP_sha256(), key_bytes->bytes, key_bytes->len, purpose, sizeof(purpose),
              derived->bytes, NULL))
        abort();
    access->key = as_hex(secret_slice(key_bytes));
    access->cookie = as_hex(secret_slice(derived));
}

void access_release(struct access *access)
{
    secret_free(access->key);
    secret_free(access->cookie);
}

/* A name could be an attacker's, rebound to this address. A literal address and "localhost"
 * cannot. Any port will do, since a tunnel or a container may map it. */
bool access_host_is_ours(const struct access *access, const char *host)
{
    struct host named;
    uint16_t port;

    if (!host || host_port_parse(slice_of(host), HTTP_PORT, &named, &port) < 0)
        return false;
    return named.family != AF_UNSPEC || strcmp(named.name, "localhost") == 0 ||
           strcmp(named.name, access->public_url.host.name) == 0;
}

/* A client that sends none is no browser acting for another site. */
bool access_origin_is_ours(const struct access *access, const char *origin, const char *host)
{
    const struct url *public = &access->public_url;
    AUTO(buffer_release) struct buffer direct = {0}, proxied = {0};

    if (!origin)
        return true;
    buffer_printf(&direct, "http://%s", host);
    if (*public->host.name)
        buffer_printf(&proxied, "http%s://%s", public->tls ? "s" : "", url_authority(public).text);
    return slice_equal_nocase(slice_of(origin), buffer_slice(&direct)) ||
           (*origin && slice_equal_nocase(slice_of(origin), buffer_slice(&proxied)));
}

bool access_bearer_matches(const struct access *access, const char *authorization)
{
    const struct slice scheme = SLICE("Bearer ");

    return slice_starts_with_nocase(slice_of(authorization), scheme) &&
           secret_matches(access->key, authorization + scheme.len);
}

bool secret_matches(const struct secret *secret, const char *given)
{
    return given && strlen(given) == secret->len &&
           CRYPTO_memcmp(given, secret->bytes, secret->len) == 0;
}
