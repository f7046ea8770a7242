/* Names a request's path, finds its token, and says what the governor will be asked. */
#pragma once

#include "common/wire/frame.h"
#include "gateway/http/target.h"
#include "gateway/http/token.h"
#include "gateway/shared/snapshot.h"

/* What a request's connection says of it. */
struct route_context {
    int client_fd;             /* Tells under which address the client knows the gateway. */
    const char *operator_name; /* NULL where only a token tells. */
    bool is_identified;        /* It needs no token. */
    bool means_https;
    const struct host *site; /* The only host that it may name, or NULL. */
    uint16_t site_port;
};

struct routing {
    struct http_target target;
    const struct route *route; /* NULL for a host on the connect list. */
    struct slice prefix;       /* What stands for the upstream's URL in the client's path. */
    struct slice path;         /* What follows it, as sent. */
    bool adds_tls;             /* To a host that has no route. */
    struct slice token;
    struct frame_request asked;

    /* Why the gateway refuses it by itself, if it does. */
    enum refusal refusal;
    uint16_t status;
    const char *reason;

    struct buffer normalised, query; /* Storage, where these differ from what was sent. */
    char token_hash[TOKEN_HASH_LEN];
    char token_storage[TOKEN_STORAGE_LEN];
};

/* `routing` starts zeroed, and points into the head and the snapshot afterwards. */
void route_request(struct routing *routing, const struct http_head *head,
                   const struct snapshot *snapshot, const struct route_context *context);

/* Whether it is a request, and no CONNECT, for that host. */
bool route_stays_on(const struct http_target *target, const struct host *site);

/* Whether the text holds the request's runtime token. */
bool route_finds_token_in(const struct routing *routing, struct slice text);

void route_release(struct routing *routing);
