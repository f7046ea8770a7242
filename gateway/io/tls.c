#include "gateway/io/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "gateway/io/resumption.h"

/* Both are made at first use. The system's roots alone take over a megabyte. */
static pthread_once_t context_once = PTHREAD_ONCE_INIT, system_roots_once = PTHREAD_ONCE_INIT;
static SSL_CTX *context;
static BIO_METHOD *stream_method;

DEFINE_AUTO(BIO *, BIO_free)
DEFINE_AUTO(X509_STORE *, X509_STORE_free)

/* OpenSSL reaches the socket through the stream, which knows when a call would be in vain. */
static int bio_result(BIO *bio, ssize_t count, int direction)
{
    BIO_clear_retry_flags(bio);
    if (count == -EAGAIN)
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return count < 0 ? -1 : (int)count;
}

static int bio_read(BIO *bio, char *room, int len)
{
    ssize_t count = stream_receive(BIO_get_data(bio), room, len);

    if (count == 0)
        BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
    return bio_result(bio, count, BIO_FLAGS_READ);
}

static int bio_write(BIO *bio, const char *bytes, int len)
{
    return bio_result(bio, stream_send(BIO_get_data(bio), bytes, len), BIO_FLAGS_WRITE);
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)number;
    (void)pointer;
    if (command == BIO_CTRL_EOF)
        return BIO_test_flags(bio, BIO_FLAGS_IN_EOF) != 0;
    return command == BIO_CTRL_FLUSH;
}

static void make_context(void)
{
    static const unsigned char protocols[] = "\x08http/1.1";

    stream_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    context = SSL_CTX_new(TLS_client_method());
    if (!stream_method || !context)
        abort();
    BIO_meth_set_read(stream_method, bio_read);
    BIO_meth_set_write(stream_method, bio_write);
    BIO_meth_set_ctrl(stream_method, bio_control);

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_alpn_protos(context, protocols, sizeof(protocols) - 1);
    SSL_CTX_set_read_ahead(context, 1);
    resumption_enable(context);
    /* Many servers close without close_notify. HTTP's own framing shows a reply that was cut. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
}

static void load_system_roots(void)
{
    /* If this fails there are no roots, and every handshake says so. */
    SSL_CTX_set_default_verify_paths(context);
}

int tls_roots_parse(struct slice pem, X509_STORE **roots, struct error *error)
{
    AUTO(BIO_free) BIO *text = BIO_new_mem_buf(pem.ptr, (int)pem.len);
    AUTO(X509_STORE_free) X509_STORE *store = X509_STORE_new();
    size_t count = 0;

    for (X509 *root; text && store && (root = PEM_read_bio_X509(text, NULL, NULL, NULL));) {
        count += X509_STORE_add_cert(store, root);
        X509_free(root);
    }
    ERR_clear_error();
    if (!count)
        return error_set(error, EINVAL, "its ca_file holds no PEM certificate");
    /* As for curl, an intermediate in the file is trusted without the root above it. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    *roots = TAKE_PTR(store);
    return 0;
}

static bool expect_peer(SSL *tls, const struct host *host)
{
    /* RFC 6066 section 3: an address is never sent as a server name. */
    if (host->family != AF_UNSPEC)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host->name);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(tls, host->name) && SSL_set_tlsext_host_name(tls, host->name);
}

int tls_start(struct stream *stream, const struct host *host, X509_STORE *roots, const char *peer,
              struct error *error)
{
    pthread_once(&context_once, make_context);
    if (!roots)
        pthread_once(&system_roots_once, load_system_roots);

    AUTO(BIO_free) BIO *bio = BIO_new(stream_method);
    SSL *tls = stream->tls = SSL_new(context);

    if (!bio || !tls || !expect_peer(tls, host) ||
        (roots && !SSL_set1_verify_cert_store(tls, roots)))
        return error_set(error, ENOMEM, "TLS could not be set up");
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    bio = NULL;
    resumption_begin(tls, peer);
    SSL_set_connect_state(tls);
    return 0;
}

/* The thread's error queue is shared with the link to the governor, and SSL_get_error() believes
 * whatever it finds there. The connection's own state says the same without it. */
static int failure_of(SSL *tls)
{
    bool failed = ERR_peek_error() != 0;

    if (failed)
        ERR_clear_error();
    if (SSL_want_read(tls) && BIO_should_read(SSL_get_rbio(tls)))
        return -EAGAIN;
    if (SSL_want_write(tls) && BIO_should_write(SSL_get_wbio(tls)))
        return -EAGAIN;
    return failed ? -EPROTO : -ECONNRESET;
}

int tls_handshake(struct stream *stream, struct error *error)
{
    ERR_clear_error();
    if (SSL_do_handshake(stream->tls) == 1)
        return 0;

    const char *reason = ERR_reason_error_string(ERR_peek_error());
    long verdict = SSL_get_verify_result(stream->tls);
    int status = failure_of(stream->tls);

    if (status == -EAGAIN)
        return status;
    if (verdict != X509_V_OK)
        return error_set(error, EPROTO,
                         "its certificate was refused (%s); a private authority goes in ca_file",
                         X509_verify_cert_error_string(verdict));
    return error_set(error, EPROTO, "the TLS handshake failed (%s)", reason ?: "connection closed");
}

bool tls_has_input(const struct stream *stream)
{
    return SSL_has_pending(stream->tls) || (SSL_get_shutdown(stream->tls) & SSL_RECEIVED_SHUTDOWN);
}

ssize_t tls_read(struct stream *stream, char *room, size_t len)
{
    size_t count;

    if (SSL_read_ex(stream->tls, room, len, &count))
        return (ssize_t)count;

    int status = failure_of(stream->tls);
    bool ended = SSL_get_shutdown(stream->tls) & SSL_RECEIVED_SHUTDOWN;

    /* A fatal alert also counts as a shutdown, but leaves an error behind. */
    return ended && status != -EPROTO ? 0 : status;
}

ssize_t tls_write(struct stream *stream, struct slice bytes)
{
    size_t count;

    if (SSL_write_ex(stream->tls, bytes.ptr, bytes.len, &count))
        return (ssize_t)count;
    return failure_of(stream->tls);
}

void tls_notify_close(struct stream *stream)
{
    SSL_shutdown(stream->tls);
    ERR_clear_error();
}

void tls_release(struct stream *stream)
{
    resumption_end(stream->tls);
    SSL_free(TAKE_PTR(stream->tls));
}
