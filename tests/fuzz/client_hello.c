/* No start of a good hello is refused, the records may be cut anywhere, and an OpenSSL server that
 * gets as far as the name sees the one that the gateway saw. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/base/cursor.h"
#include "gateway/http/client_hello.h"
#include "tests/fuzz/property.h"

#define RECORD_START SLICE("\x16\x03\x01")
#define SERVER_NAME_PREAMBLE 5 /* The list's length, the name's type and its length. */

static int on_hello(SSL *server, int *alert, void *context)
{
    const struct client_hello *ours = context;
    const uint8_t *extension;
    struct host theirs;
    size_t len;

    REQUIRE(SSL_client_hello_get0_ext(server, TLSEXT_TYPE_server_name, &extension, &len) ==
            ours->has_name);
    if (ours->has_name) {
        struct slice name =
            slice_skip((struct slice){(char *)extension, len}, SERVER_NAME_PREAMBLE);

        REQUIRE(host_parse(name, &theirs) == 0 && strcmp(theirs.name, ours->name.name) == 0);
    }
    *alert = SSL_AD_HANDSHAKE_FAILURE;
    return SSL_CLIENT_HELLO_ERROR;
}

static void check_against_openssl(struct slice input, struct client_hello *ours)
{
    static SSL_CTX *context;

    if (!context)
        context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(context, on_hello, ours);

    SSL *server = SSL_new(context);
    SSL_set_bio(server, BIO_new_mem_buf(input.ptr, input.len), BIO_new(BIO_s_null()));
    SSL_accept(server);
    SSL_free(server);
    ERR_clear_error();
}

static void check_recut(struct slice input, const struct cutting *cutting,
                        const struct client_hello *whole)
{
    AUTO(buffer_release) struct buffer records = {0};
    struct cursor in = cursor_of(input);
    struct client_hello hello;

    cursor_take(&in, RECORD_START.len);
    struct slice first_record = cursor_sized(&in, 2);
    for (struct slice rest = first_record; rest.len;) {
        buffer_append(&records, RECORD_START);
        buffer_append_sized(&records, cutting_take(cutting, first_record, &rest), 2);
    }
    buffer_append(&records, in.rest);

    if (buffer_len(&records) < CLIENT_HELLO_MAX)
        REQUIRE(client_hello_parse(buffer_slice(&records), &hello) == 1 &&
                strcmp(hello.name.name, whole->name.name) == 0);
}

static bool check(struct slice input)
{
    struct client_hello whole, part;
    int result = client_hello_parse(input, &whole);

    REQUIRE((result < 0) == (whole.fault != NULL));
    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        int early = client_hello_parse(slice_head(input, cutting.first), &part);

        REQUIRE(early == 0 || early == result);
        if (result == 1)
            check_recut(input, &cutting, &whole);
    }
    if (result == 1)
        check_against_openssl(input, &whole);
    return result == 1;
}

static void seed(seed_sink add)
{
    seed_from_recordings(add, "*.hex");
}

const struct property client_hello_property = {seed, check};
