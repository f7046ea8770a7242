/* Sections are those of RFC 8446 unless another is named. */
#include "gateway/http/client_hello.h"

#include "common/base/buffer.h"
#include "common/base/cursor.h"

#define RECORD_HANDSHAKE 22
#define RECORD_MAJOR_VERSION 3
#define RECORD_MAX 16384
#define HANDSHAKE_CLIENT_HELLO 1
#define VERSION_AND_RANDOM_LEN (2 + 32)
#define EXTENSION_SERVER_NAME 0
#define NAME_TYPE_HOST 0

static int reject(struct client_hello *hello, const char *fault)
{
    hello->fault = fault;
    return -EBADMSG;
}

/* With two names, the gateway could check one while the server obeys the other. */
static int read_server_name(struct slice extension, struct client_hello *hello)
{
    struct cursor in = cursor_of(extension);
    struct cursor list = cursor_of(cursor_sized(&in, 2));
    uint64_t type = cursor_uint(&list, 1);
    struct slice name = cursor_sized(&list, 2);

    if (hello->has_name) /* §4.2 */
        return reject(hello, "the ClientHello repeats its server name");
    if (!cursor_finished(&in) || !cursor_finished(&list) ||
        type != NAME_TYPE_HOST) /* RFC 6066 §3 */
        return reject(hello, "the ClientHello's server name is not one host name");
    if (host_parse(name, &hello->name) < 0) /* RFC 6066 §3 */
        return reject(hello, "the ClientHello's server name is not a valid host name");
    hello->has_name = true;
    return 0;
}

static int read_hello(struct slice body, struct client_hello *hello)
{
    struct cursor in = cursor_of(body);

    cursor_take(&in, VERSION_AND_RANDOM_LEN);
    cursor_sized(&in, 1); /* Session id. */
    cursor_sized(&in, 2); /* Cipher suites. */
    cursor_sized(&in, 1); /* Compression methods. */
    if (cursor_finished(&in))
        return 1; /* Extensions are optional before TLS 1.3. */

    struct cursor extensions = cursor_of(cursor_sized(&in, 2));
    while (extensions.rest.len && !extensions.failed) {
        uint64_t type = cursor_uint(&extensions, 2);
        struct slice data = cursor_sized(&extensions, 2);

        if (!extensions.failed && type == EXTENSION_SERVER_NAME &&
            read_server_name(data, hello) < 0)
            return -EBADMSG;
    }
    if (!cursor_finished(&in) || extensions.failed) /* §4.1.2 */
        return reject(hello, "the ClientHello's lengths do not add up");
    return 1;
}

/* Gives 1 with the record's contents, or 0 if it is not whole yet. */
static int take_record(struct cursor *in, struct slice *fragment, struct client_hello *hello)
{
    static const char start[] = {RECORD_HANDSHAKE, RECORD_MAJOR_VERSION};

    if (!slice_starts_with((struct slice){start, sizeof(start)},
                           slice_head(in->rest, 2))) /* §5.1 */
        return reject(hello, "the first bytes are not a TLS handshake");

    cursor_take(in, 3);
    uint64_t len = cursor_uint(in, 2);
    if (!in->failed && (len == 0 || len > RECORD_MAX)) /* §5.1 */
        return reject(hello, "a TLS record is empty or too long");
    *fragment = cursor_take(in, len);
    return !in->failed;
}

static int read_message(struct slice message, struct client_hello *hello)
{
    struct cursor in = cursor_of(message);

    if (cursor_uint(&in, 1) != HANDSHAKE_CLIENT_HELLO) /* §4.1.2 */
        return reject(hello, "the handshake does not start with a ClientHello");

    struct slice body = cursor_sized(&in, 3);
    if (in.failed)
        return 0;
    if (in.rest.len) /* §5.1 */
        return reject(hello, "another handshake message follows the ClientHello");
    return read_hello(body, hello);
}

int client_hello_parse(struct slice bytes, struct client_hello *hello)
{
    AUTO(buffer_release) struct buffer message = {0};
    struct cursor in = cursor_of(slice_head(bytes, CLIENT_HELLO_MAX));
    struct slice fragment;
    int result;

    *hello = (struct client_hello){0};
    while ((result = take_record(&in, &fragment, hello)) > 0) {
        buffer_append(&message, fragment);
        result = read_message(buffer_slice(&message), hello);
        if (result != 0)
            return result;
    }
    if (result == 0 && bytes.len >= CLIENT_HELLO_MAX)
        return reject(hello, "the ClientHello is longer than 32 KiB");
    return result;
}
