/* model PORT CERTIFICATE KEY SECRET: a provider for the benchmark, over TLS 1.3. It reads each
 * request whole, wants the secret in it, and answers by the query:
 *
 *   ?events   1,000 events, as fast as it can     ?slow     ten events a second, without end
 *   ?large    4 MB of JSON                        ?closing  1 KiB, and then it hangs up
 *
 * As from a real provider, each event is a chunk and a TLS record of its own. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>

#include "common/base/buffer.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Type: "
#define USAGE "\"usage\":{\"input_tokens\":50000,\"output_tokens\":%d}"

static const char *const words[] = {" the",   " function", " returns", " an",
                                    " error", ".\\n\\n",   " When",    " \\\"path\\\"",
                                    " is",    " empty",    ","};
static const char *secret;
static struct buffer large, small;

static bool send_all(SSL *tls, struct slice bytes)
{
    return SSL_write(tls, bytes.ptr, (int)bytes.len) > 0;
}

static bool send_event(SSL *tls, const char *type, const char *rest)
{
    char event[512], chunk[600];
    int len = snprintf(event, sizeof(event), "event: %s\ndata: {\"type\":\"%s\"%s}\n\n", type, type,
                       rest);

    snprintf(chunk, sizeof(chunk), "%x\r\n%s\r\n", len, event);
    return send_all(tls, slice_of(chunk));
}

static bool send_events(SSL *tls, bool slowly)
{
    char text[256];
    bool alive = send_all(tls, SLICE(OK "text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"));

    snprintf(text, sizeof(text), ",\"message\":{\"id\":\"msg_1\",\"content\":[]," USAGE "}", 1);
    alive = alive && send_event(tls, "message_start", text);
    for (size_t i = 0; alive && (slowly || i < 997); i++) {
        snprintf(text, sizeof(text),
                 ",\"index\":0,\"delta\":{\"type\":\"text_delta\",\"text\":\"%s%s\"}",
                 words[i % ARRAY_LEN(words)], words[i * 7 % ARRAY_LEN(words)]);
        alive = send_event(tls, "content_block_delta", text);
        if (slowly)
            usleep(100000);
    }
    snprintf(text, sizeof(text), ",\"delta\":{\"stop_reason\":\"end_turn\"}," USAGE, 2000);
    return alive && send_event(tls, "message_delta", text) && send_event(tls, "message_stop", "") &&
           send_all(tls, SLICE("0\r\n\r\n"));
}

static bool serve_request(SSL *tls)
{
    char head[16385] = "", skipped[16384], *end = NULL;
    int len = 0, count = 1;

    while (count > 0 && !(end = strstr(head, "\r\n\r\n")))
        len += count = SSL_read(tls, head + len, (int)sizeof(head) - 1 - len);
    if (!end)
        return false;
    *end = '\0';

    const char *length = strcasestr(head, "content-length:");
    long left = (length ? strtol(strchr(length, ':') + 1, NULL, 10) : 0) - (head + len - end - 4);

    while (left > 0 && (count = SSL_read(tls, skipped, sizeof(skipped))) > 0)
        left -= count;
    if (left > 0 || !strstr(head, secret))
        return false;
    if (strstr(head, "?events ") || strstr(head, "?slow "))
        return send_events(tls, strstr(head, "?slow "));
    if (strstr(head, "?large "))
        return send_all(tls, buffer_slice(&large));
    send_all(tls, buffer_slice(&small));
    return false;
}

static void *serve(void *tls)
{
    if (SSL_accept(tls) == 1)
        while (serve_request(tls))
            continue;
    SSL_shutdown(tls);
    close(SSL_get_fd(tls));
    SSL_free(tls);
    return NULL;
}

/* Blocks of text, each of 200 words. */
static void make_message(struct buffer *reply, size_t size, const char *headers)
{
    AUTO(buffer_release) struct buffer body = {0};

    buffer_printf(&body, "{\"id\":\"msg_1\",\"content\":[");
    for (size_t i = 0; buffer_len(&body) < size;) {
        buffer_printf(&body, "%s{\"type\":\"text\",\"text\":\"", i ? "," : "");
        do
            buffer_append(&body, slice_of(words[i % ARRAY_LEN(words)]));
        while (++i % 200);
        buffer_printf(&body, "\"}");
    }
    buffer_printf(&body, "]," USAGE "}", 2000);
    buffer_printf(reply, OK "application/json\r\n%sContent-Length: %zu\r\n\r\n%s", headers,
                  buffer_len(&body), buffer_string(&body));
}

int main(int argc, char **argv)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    struct sockaddr_in address = {
        AF_INET, htons(argc == 5 ? strtol(argv[1], NULL, 10) : 0), {htonl(INADDR_LOOPBACK)}};

    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    if (argc != 5 || SSL_CTX_use_certificate_chain_file(context, argv[2]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[3], SSL_FILETYPE_PEM) != 1 ||
        bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return EXIT_FAILURE;
    secret = argv[4];
    signal(SIGPIPE, SIG_IGN);
    make_message(&large, 4000000, "");
    make_message(&small, 1024, "Connection: close\r\n");

    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0;) {
        SSL *tls = SSL_new(context);
        pthread_t thread;

        SSL_set_fd(tls, peer);
        if (pthread_create(&thread, NULL, serve, tls) != 0)
            break;
        pthread_detach(thread);
    }
    return EXIT_FAILURE;
}
