/* The calling side of the JSON sockets. One object a line:
 *
 *   {"id": 1, "method": "health", "params": {}}
 *   {"id": 1, "result": {...}}  or  {"id": 1, "error": {"code": "...", "message": "..."}}
 *
 * Calls block, up to `timeout`. */
#pragma once

#include "common/base/text.h"
#include "common/host/layout.h"
#include "common/ipc/channel.h"

struct rpc_client {
    struct channel channel;
    struct buffer in;
    enum service service;
    const char *peer; /* For messages, where `service` does not apply. */
    json_int_t last_id;
    uint64_t timeout;   /* Ten seconds unless changed. */
    size_t max_message; /* 256 MiB unless set. */
    const char *method; /* Of the last request, for messages. */
};

#define RPC_CLIENT_CLOSED ((struct rpc_client){.channel = {.fd = -1}})

/* A service that is down gives the code "unavailable", and a message that says how to start it. */
int rpc_connect(struct rpc_client *client, const struct layout *layout, enum service service,
                struct error *error);

/* To another socket. -ECONNREFUSED if nobody listens. */
int rpc_connect_path(struct rpc_client *client, const char *path, const char *peer,
                     struct error *error);

/* To a governor that listens on TCP, at "ADDR:PORT". */
int rpc_connect_tcp(struct rpc_client *client, const char *address, const struct role_key *key,
                    struct error *error);

/* Takes over `params`. It and `result` may be NULL. The service's own refusal is -EREMOTEIO, with
 * its code and message in `error`; after any other failure the client is closed. */
int rpc_call(struct rpc_client *client, const char *method, json_t *params, json_t **result,
             struct error *error);

/* The same, with descriptors either way. `send` stays the caller's. Each list may be NULL. */
int rpc_call_with_fds(struct rpc_client *client, const char *method, json_t *params,
                      const struct fd_list *send, json_t **result, struct fd_list *received,
                      struct error *error);

/* The two halves of that, for a caller with work to do in between. */
int rpc_request(struct rpc_client *client, const char *method, json_t *params,
                const struct fd_list *send, struct error *error);
int rpc_await(struct rpc_client *client, json_t **result, struct fd_list *received,
              struct error *error);

/* Single lines on a non-blocking socket, for a process that serves one connection. */
struct rpc_client rpc_client_of(const char *peer, int fd);
int rpc_send(struct rpc_client *client, const json_t *message, const struct fd_list *fds);
int rpc_receive(struct rpc_client *client, json_t **message, struct fd_list *fds);

/* Connects, calls and closes. */
int rpc_call_once(const struct layout *layout, enum service service, const char *method,
                  json_t *params, json_t **result, struct error *error);

void rpc_close(struct rpc_client *client);

static inline void auto_rpc_close(struct rpc_client *client)
{
    rpc_close(client);
}
