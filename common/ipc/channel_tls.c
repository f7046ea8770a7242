/* Channels on TCP: TLS 1.3 with an external pre-shared key (RFC 8446, 2.2) and a fresh key
 * exchange. The key's identity is its role's name. No certificates are involved. */
#include "common/ipc/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "common/base/memory.h"

#define SUITE_NAME "TLS_AES_128_GCM_SHA256"
static const uint8_t suite_id[] = {0x13, 0x01};

struct key_ring {
    enum role offered;
    size_t count;
    struct role_key keys[];
};

static SSL_CTX *context;
static int ring_index;

static SSL_SESSION *session_of(SSL *tls, const struct secret *key)
{
    SSL_SESSION *session = SSL_SESSION_new();

    if (session && SSL_SESSION_set1_master_key(session, key->bytes, key->len) &&
        SSL_SESSION_set_cipher(session, SSL_CIPHER_find(tls, suite_id)) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *tls, const EVP_MD *digest, const uint8_t **identity, size_t *len,
                     SSL_SESSION **session)
{
    const struct key_ring *ring = SSL_get_ex_data(tls, ring_index);
    const char *name = role_name(ring->keys[0].role);

    (void)digest;
    *identity = (const uint8_t *)name;
    *len = strlen(name);
    *session = session_of(tls, ring->keys[0].key);
    return *session != NULL;
}

/* Fails on an unknown identity, so that the one which the handshake proves is the last seen. */
static int find_key(SSL *tls, const uint8_t *identity, size_t len, SSL_SESSION **session)
{
    struct key_ring *ring = SSL_get_ex_data(tls, ring_index);

    for (size_t i = 0; i < ring->count; i++) {
        if (!slice_equal((struct slice){(const char *)identity, len},
                         slice_of(role_name(ring->keys[i].role))))
            continue;
        ring->offered = ring->keys[i].role;
        *session = session_of(tls, ring->keys[i].key);
        return *session != NULL;
    }
    return 0;
}

static void free_ring(void *tls, void *ring, CRYPTO_EX_DATA *data, int index, long a, void *b)
{
    (void)tls, (void)data, (void)index, (void)a, (void)b;
    free(ring);
}

static void make_context(void)
{
    ring_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_ring);
    context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, SUITE_NAME) || !SSL_CTX_set_num_tickets(context, 0))
        abort();
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF); /* Messages carry their own ends. */
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
}

static int wrap(struct channel *channel, int fd, const struct role_key *keys, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_context);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    *channel = (struct channel){.fd = fd, .tls = SSL_new(context)};

    struct key_ring *ring = xcalloc(1, sizeof(*ring) + count * sizeof(*keys));
    for (; ring->count < count; ring->count++)
        ring->keys[ring->count] = keys[ring->count];
    if (channel->tls && SSL_set_fd(channel->tls, fd) &&
        SSL_set_ex_data(channel->tls, ring_index, ring))
        return 0;
    free(ring);
    channel_close(channel);
    return -ENOMEM;
}

int channel_tls_client(struct channel *channel, int fd, const struct role_key *key)
{
    int r = wrap(channel, fd, key, 1);

    if (r < 0)
        return r;
    SSL_set_verify(channel->tls, SSL_VERIFY_PEER, NULL); /* With no roots: no certificate passes. */
    SSL_set_connect_state(channel->tls);
    return 0;
}

int channel_tls_server(struct channel *channel, int fd, const struct role_key *keys, size_t count)
{
    int r = wrap(channel, fd, keys, count);

    if (r == 0)
        SSL_set_accept_state(channel->tls);
    return r;
}

enum role channel_tls_role(const struct channel *channel)
{
    if (!channel->tls || !SSL_is_init_finished(channel->tls) || !SSL_session_reused(channel->tls))
        return ROLE_NONE;
    return ((const struct key_ring *)SSL_get_ex_data(channel->tls, ring_index))->offered;
}
