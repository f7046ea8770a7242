#include "common/ipc/rpc.h"

#include <poll.h>

#include "common/base/clock.h"
#include "common/net/socket.h"

#define DEFAULT_TIMEOUT (10 * SECOND)
#define MAX_REPLY ((size_t)256 << 20)

static int wait_until(int fd, int events, uint64_t deadline)
{
    for (uint64_t now; (now = clock_monotonic()) < deadline;) {
        uint64_t left = deadline - now < HOUR ? deadline - now : HOUR;
        int ready = poll(&(struct pollfd){fd, (short)events}, 1, (int)(left / MSEC) + 1);

        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return -errno;
    }
    return -ETIMEDOUT;
}

struct rpc_client rpc_client_of(const char *peer, int fd)
{
    return (struct rpc_client){
        .channel = {.fd = fd}, .in = {.sensitive = true}, .peer = peer, .timeout = DEFAULT_TIMEOUT};
}

int rpc_connect_path(struct rpc_client *client, const char *path, const char *peer,
                     struct error *error)
{
    int fd = socket_connect_unix(path);

    *client = rpc_client_of(peer, fd < 0 ? -1 : fd);
    if (fd < 0)
        return error_set_code(error, fd == -ENOENT ? ECONNREFUSED : -fd, "unavailable",
                              "cannot reach %s: %m.%s", path, fd == -EACCES ? " Use sudo." : "");
    return 0;
}

int rpc_connect(struct rpc_client *client, const struct layout *layout, enum service service,
                struct error *error)
{
    int r = rpc_connect_path(client, layout->socket_of[service], service_program(service), error);

    if (r == -ECONNREFUSED)
        return error_set_code(error, ECONNREFUSED, "unavailable",
                              "%s%s%s is not running. Start it with `%stower%s%s up --detach`.",
                              service == SERVICE_VAULTD ? "" : "the ", service_name(service),
                              service == SERVICE_SANDBOX ? " service" : "",
                              geteuid() == 0 && !getenv("SUDO_UID") ? "" : "sudo ",
                              layout->dir ? " --dir " : "", layout->dir ? layout->dir : "");
    return r;
}

static int dial(struct channel *channel, const union socket_address *address,
                const struct role_key *key)
{
    uint64_t deadline = clock_monotonic() + DEFAULT_TIMEOUT;
    AUTO(close)
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int failure = 0;

    if (fd < 0 ||
        (connect(fd, &address->any, socket_address_len(address)) < 0 && errno != EINPROGRESS))
        return -errno;

    int r = wait_until(fd, POLLOUT, deadline);
    if (r < 0)
        return r;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    if (failure != 0)
        return -failure;

    r = channel_tls_client(channel, TAKE_FD(fd), key);
    while (r == 0 && (r = channel_handshake(channel)) > 0)
        r = wait_until(channel->fd, r, deadline);
    return r;
}

int rpc_connect_tcp(struct rpc_client *client, const char *address, const struct role_key *key,
                    struct error *error)
{
    union socket_address parsed;

    *client = rpc_client_of(service_program(SERVICE_GOVERNOR), -1);

    int r = socket_address_parse(address, &parsed, error);
    if (r < 0)
        return r;
    r = dial(&client->channel, &parsed, key);
    if (r == 0)
        return 0;

    rpc_close(client);
    if (r == -EPROTO)
        return error_set_code(error, EPROTO, "unavailable",
                              "the governor at %s refused the key. Give both ends the same key "
                              "file for the role %s.",
                              address, role_name(key->role));
    return error_set_code(error, -r, "unavailable", "cannot reach the governor at %s: %m", address);
}

int rpc_send(struct rpc_client *client, const json_t *message, const struct fd_list *fds)
{
    uint64_t deadline = clock_monotonic() + client->timeout;
    AUTO(buffer_release) struct buffer out = {.sensitive = true};
    int r;

    json_append(&out, message);
    buffer_append(&out, SLICE("\n"));

    size_t whole = buffer_len(&out);
    while ((r = channel_write(&client->channel, &out, buffer_len(&out) == whole ? fds : NULL)) ==
           -EAGAIN) {
        r = wait_until(client->channel.fd, POLLOUT, deadline);
        if (r < 0)
            break;
    }
    return r;
}

int rpc_receive(struct rpc_client *client, json_t **message, struct fd_list *fds)
{
    uint64_t deadline = clock_monotonic() + client->timeout;
    struct slice tail, rest;
    size_t scanned = 0;

    while (!slice_cut(slice_skip(buffer_slice(&client->in), scanned), '\n', &tail, &rest)) {
        scanned = buffer_len(&client->in);
        if (scanned > (client->max_message ?: MAX_REPLY))
            return -EMSGSIZE;

        ssize_t r = channel_read(&client->channel, &client->in, fds);
        if (r == 0)
            return -ECONNRESET;
        if (r == -EAGAIN)
            r = wait_until(client->channel.fd, POLLIN, deadline);
        if (r < 0)
            return (int)r;
    }

    size_t len = scanned + tail.len;
    *message = json_loadb(buffer_slice(&client->in).ptr, len, JSON_REJECT_DUPLICATES, NULL);
    buffer_consume(&client->in, len + 1);
    return *message ? 0 : -EBADMSG;
}

static int give_up(struct rpc_client *client, int status, struct error *error)
{
    rpc_close(client);
    return error_set_code(error, -status, "unavailable",
                          "%s gave no answer to %s: %m. See `tower status` and its log.",
                          client->peer ? client->peer : service_program(client->service),
                          client->method);
}

int rpc_request(struct rpc_client *client, const char *method, json_t *params,
                const struct fd_list *send, struct error *error)
{
    AUTO(json_decref)
    json_t *request = json_pack("{s:I,s:s,s:o}", "id", ++client->last_id, "method", method,
                                "params", params ? params : json_object());
    int r = rpc_send(client, request, send);

    client->method = method;
    /* A service that refuses a message for its size says so before it hangs up. */
    return r == 0 || r == -EPIPE || r == -ECONNRESET ? 0 : give_up(client, r, error);
}

int rpc_await(struct rpc_client *client, json_t **result, struct fd_list *received,
              struct error *error)
{
    AUTO(json_decref) json_t *reply = NULL;
    const char *code, *message;

    if (received)
        received->count = 0;

    int r = rpc_receive(client, &reply, received);
    if (r == 0 &&
        json_unpack(reply, "{s:{s:s,s:s}}", "error", "code", &code, "message", &message) == 0)
        return error_set_code(error, EREMOTEIO, code, "%s", message);
    if (r == 0 &&
        (json_number_at(reply, "id") != client->last_id || !json_object_get(reply, "result")))
        r = -EBADMSG;

    if (r < 0) {
        if (received)
            fd_list_close(received);
        return give_up(client, r, error);
    }
    if (result)
        *result = json_incref(json_object_get(reply, "result"));
    return 0;
}

int rpc_call_with_fds(struct rpc_client *client, const char *method, json_t *params,
                      const struct fd_list *send, json_t **result, struct fd_list *received,
                      struct error *error)
{
    if (received)
        received->count = 0;
    return rpc_request(client, method, params, send, error)
               ?: rpc_await(client, result, received, error);
}

int rpc_call(struct rpc_client *client, const char *method, json_t *params, json_t **result,
             struct error *error)
{
    return rpc_call_with_fds(client, method, params, NULL, result, NULL, error);
}

int rpc_call_once(const struct layout *layout, enum service service, const char *method,
                  json_t *params, json_t **result, struct error *error)
{
    AUTO(rpc_close) struct rpc_client client = RPC_CLIENT_CLOSED;
    int r = rpc_connect(&client, layout, service, error);

    if (r < 0) {
        json_decref(params);
        return r;
    }
    return rpc_call(&client, method, params, result, error);
}

void rpc_close(struct rpc_client *client)
{
    channel_close(&client->channel);
    buffer_release(&client->in);
}
