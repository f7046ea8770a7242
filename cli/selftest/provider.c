#include "cli/selftest/provider.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/files/file.h"
#include "common/net/socket.h"

#define REQUESTS_FILE "requests"
#define MAX_HEAD 8192
#define VALID_SECONDS 3600

DEFINE_AUTO(EVP_PKEY *, EVP_PKEY_free)
DEFINE_AUTO(X509 *, X509_free)
DEFINE_AUTO(X509_EXTENSION *, X509_EXTENSION_free)
DEFINE_AUTO(SSL_CTX *, SSL_CTX_free)
DEFINE_AUTO(SSL *, SSL_free)
DEFINE_AUTO(BIO *, BIO_free)

static bool self_sign(X509 *certificate, EVP_PKEY *key)
{
    AUTO(X509_EXTENSION_free)
    X509_EXTENSION *address =
        X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "IP:" PROVIDER_ADDRESS);
    X509_NAME *name = X509_get_subject_name(certificate);

    return address && X509_set_version(certificate, X509_VERSION_3) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"tower selftest",
                                      -1, -1, 0) &&
           X509_set_issuer_name(certificate, name) && X509_add_ext(certificate, address, -1) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -VALID_SECONDS) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), VALID_SECONDS) &&
           X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256());
}

static bool make_identity(SSL_CTX *context, const char *ca_file)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *key = EVP_EC_gen("P-256");
    AUTO(X509_free) X509 *certificate = X509_new();
    AUTO(BIO_free) BIO *file = BIO_new_file(ca_file, "w");

    return context && key && certificate && file && self_sign(certificate, key) &&
           PEM_write_bio_X509(file, certificate) && SSL_CTX_use_certificate(context, certificate) &&
           SSL_CTX_use_PrivateKey(context, key);
}

static void serve(SSL_CTX *context, int connection, int requests)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" PROVIDER_ANSWER;
    AUTO(SSL_free) SSL *tls = SSL_new(context);
    char head[MAX_HEAD];
    size_t len = 0, count;

    if (!tls || !SSL_set_fd(tls, connection) || SSL_accept(tls) != 1)
        return;
    while (!memmem(head, len, "\r\n\r\n", 4)) {
        if (!SSL_read_ex(tls, head + len, sizeof(head) - len, &count))
            return;
        len += count;
    }
    if (file_write_all(requests, (struct slice){head, len}) == 0 &&
        SSL_write(tls, reply, strlen(reply)) > 0)
        SSL_shutdown(tls);
}

int provider_start(const char *ca_file, struct error *error)
{
    AUTO(SSL_CTX_free) SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    union socket_address address;

    if (!make_identity(context, ca_file))
        return error_set(error, EIO, "OpenSSL could not make a certificate for the test provider");
    int status = socket_address_parse(PROVIDER_ENDPOINT, &address, error);
    if (status < 0)
        return status;
    AUTO(close) int listener = socket_listen_tcp(&address, "the test provider", error);
    if (listener < 0)
        return listener;

    AUTO(close) int requests = open(REQUESTS_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    pid_t server = requests < 0 || fcntl(listener, F_SETFL, 0) < 0 ? -1 : fork();
    if (server < 0)
        return error_set(error, errno, "cannot start the test provider: %m");
    while (server == 0) {
        AUTO(close) int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (connection < 0)
            _exit(EXIT_FAILURE);
        serve(context, connection, requests);
    }
    return 0;
}

void provider_requests(struct buffer *heads)
{
    file_read(REQUESTS_FILE, SIZE_MAX / 2, heads);
}
