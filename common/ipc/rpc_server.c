/* A peer is read only while its replies are not piling up, so one that never reads stalls itself
 * and nobody else. It is freed when it has closed and its last deferred call has finished. */
#include "common/ipc/rpc_server.h"

#include <stdarg.h>
#include <sys/queue.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/host/layout.h"
#include "common/net/accept.h"

#define MAX_BACKLOG ((size_t)1 << 20)
#define RATIONED_CONNECTIONS 32 /* For each uid. */
#define RATIONED_MESSAGE ((size_t)16 << 10)

struct rpc_server {
    sd_event *loop;
    struct rpc_options options;
    sd_event_source **listeners;
    size_t listener_count;
    LIST_HEAD(, rpc_peer) peers;
};

struct rpc_peer {
    LIST_ENTRY(rpc_peer) link;
    struct rpc_server *server; /* NULL once closed. */
    struct channel channel;
    sd_event_source *source;
    enum role role;
    struct caller caller;
    bool adopted; /* Its role was given, and does not come from `caller`. */
    bool rationed;
    struct buffer in, out;
    size_t scanned; /* Bytes of `in` known to hold no line end. */
    struct fd_list fds_in, fds_out;
    unsigned calls;  /* Not yet finished. */
    unsigned pinned; /* Frames on the stack that use it. */
    bool ending;     /* Nothing more is read. */
};

static void peer_collect(struct rpc_peer *peer)
{
    if (peer->server || peer->calls > 0 || peer->pinned > 0)
        return;
    buffer_release(&peer->in);
    buffer_release(&peer->out);
    caller_release(&peer->caller);
    free(peer);
}

static void peer_close(struct rpc_peer *peer)
{
    struct rpc_server *server = TAKE_PTR(peer->server);

    LIST_REMOVE(peer, link);
    sd_event_source_disable_unref(peer->source);
    channel_close(&peer->channel);
    fd_list_close(&peer->fds_in);
    fd_list_close(&peer->fds_out);

    peer->pinned++;
    if (server->options.on_close)
        server->options.on_close(server->options.context, peer);
    peer->pinned--;
    peer_collect(peer);
}

/* May free the peer. */
static void peer_flush(struct rpc_peer *peer)
{
    size_t before = buffer_len(&peer->out);
    int r = channel_write(&peer->channel, &peer->out, &peer->fds_out);
    size_t left = buffer_len(&peer->out);

    if (left < before)
        fd_list_close(&peer->fds_out);
    if ((r < 0 && r != -EAGAIN) || (peer->ending && left == 0 && peer->calls == 0)) {
        peer_close(peer);
        return;
    }
    sd_event_source_set_io_events(peer->source,
                                  (left > 0 ? EPOLLOUT : 0) |
                                      (peer->ending || left > MAX_BACKLOG ? 0 : EPOLLIN));
}

static void write_reply(struct buffer *out, const struct rpc_call *call, int status)
{
    buffer_append(out, SLICE("{\"id\":"));
    json_append(out, call->id ? call->id : json_null());
    if (status < 0) {
        const struct error *error = &call->error;
        const char *message = *error->message ? error->message : strerror(-status);
        AUTO(json_decref)
        json_t *body = json_pack("{s:s,s:o}", "code", *error->code ? error->code : "failed",
                                 "message", text_to_json(slice_of(message)));

        buffer_append(out, SLICE(",\"error\":"));
        json_append(out, body);
    } else if (call->result) {
        buffer_append(out, SLICE(",\"result\":"));
        json_append(out, call->result);
    } else {
        buffer_append(out, SLICE(",\"result\":{}"));
    }
    buffer_append(out, SLICE("}\n"));
}

void rpc_finish(struct rpc_call *call, int status)
{
    struct rpc_peer *peer = call->peer;

    if (peer->server) {
        if (status >= 0 && call->amend)
            call->amend(call);
        write_reply(&peer->out, call, status);
        if (status >= 0 && peer->fds_out.count == 0) {
            peer->fds_out = call->reply_fds;
            call->reply_fds.count = 0;
        }
    }
    fd_list_close(&call->fds);
    fd_list_close(&call->reply_fds);
    json_decref(call->id);
    json_decref(call->params);
    json_decref(call->result);
    free(call);

    peer->calls--;
    if (peer->server && peer->pinned == 0)
        peer_flush(peer);
    else
        peer_collect(peer);
}

bool rpc_call_is_abandoned(const struct rpc_call *call)
{
    return !call->peer->server;
}

static size_t max_message(const struct rpc_peer *peer)
{
    return peer->rationed ? RATIONED_MESSAGE : peer->server->options.max_message;
}

static struct rpc_call *call_new(struct rpc_peer *peer)
{
    struct rpc_call *call = NEW(struct rpc_call);

    call->context = peer->server->options.context;
    call->peer = peer;
    call->role = peer->role;
    call->caller = peer->caller;
    peer->calls++;
    return call;
}

static int admit(const struct rpc_options *options, int fd, struct rpc_call *call)
{
    if (caller_is_confined(fd))
        return error_set_code(&call->error, EPERM, "forbidden",
                              "Tower takes no calls from a sandbox or a pinned cgroup. Run the "
                              "command outside it.");
    call->role = options->identify(options->context, &call->caller);
    call->by_person = rpc_identify_service(NULL, &call->caller) == ROLE_NONE;
    if (call->role == ROLE_NONE)
        return error_set_code(&call->error, EPERM, "forbidden", "uid %u has no role here. %s",
                              call->caller.uid, options->how_to_get_in ?: "Call as root.");
    return 0;
}

static int dispatch(struct rpc_call *call, const char *name)
{
    struct rpc_peer *peer = call->peer;
    int r = peer->adopted ? 0 : admit(&peer->server->options, peer->channel.fd, call);

    if (r < 0) {
        peer->ending = true;
        return r;
    }
    for (const struct rpc_method *each = peer->server->options.methods; each->name; each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        if (!(each->roles & call->role) && call->by_person)
            return error_set_code(&call->error, EPERM, "forbidden",
                                  "only root%s may call %s. Run the command with sudo.",
                                  each->roles & ROLE_PANEL ? " and the `admins` in tower.yaml" : "",
                                  name);
        if (!(each->roles & call->role))
            return error_set_code(&call->error, EPERM, "forbidden",
                                  "the role %s may not call %s. Call it as an admin.",
                                  role_name(call->role), name);
        return each->handle(call);
    }
    return error_set_code(&call->error, ENOSYS, "unknown_method", "there is no method \"%.64s\"",
                          name);
}

static int parse_and_dispatch(struct rpc_call *call)
{
    json_error_t problem;
    AUTO(json_decref)
    json_t *request = json_loadb(call->line.ptr, call->line.len, JSON_REJECT_DUPLICATES, &problem);

    /* Jansson's own message quotes the input, which may be a secret. */
    if (!request)
        return error_set_code(
            &call->error, EINVAL, "bad_request",
            "byte %d is not valid JSON, or repeats a key. Send one object a line.",
            problem.position);

    const char *method = json_text_at(request, "method");
    json_t *params = json_object_get(request, "params");
    call->id = json_incref(json_object_get(request, "id"));
    call->params = params && !json_is_null(params) ? json_incref(params) : json_object();
    if (!method || !json_is_object(call->params))
        return error_set_code(&call->error, EINVAL, "bad_request",
                              "a call is {\"id\": 1, \"method\": \"NAME\", \"params\": {}}");
    return dispatch(call, method);
}

static void serve_line(struct rpc_peer *peer, struct slice line, bool last)
{
    const struct rpc_options *options = &peer->server->options;

    if (options->shortcut && options->shortcut(options->context, peer->role, line, &peer->out))
        return;

    /* A read ends with the message that brought descriptors, so they are the last line's. */
    struct rpc_call *call = call_new(peer);
    call->line = line;
    if (last) {
        call->fds = peer->fds_in;
        peer->fds_in.count = 0;
    }

    int r = parse_and_dispatch(call);
    if (r != RPC_LATER)
        rpc_finish(call, r);
}

static void refuse_oversized(struct rpc_peer *peer)
{
    struct rpc_call *call = call_new(peer);

    peer->ending = true;
    rpc_finish(call, error_set_code(&call->error, EMSGSIZE, "too_large",
                                    "a message may hold at most %zu bytes", max_message(peer)));
}

static void refuse_pipelined(struct rpc_peer *peer)
{
    struct rpc_call *call = call_new(peer);

    peer->ending = true;
    rpc_finish(call, error_set_code(&call->error, EBUSY, "busy",
                                    "read each answer before you make the next call"));
}

static void serve_lines(struct rpc_peer *peer)
{
    while (peer->server) {
        struct slice held = buffer_slice(&peer->in), tail, rest;
        bool whole = slice_cut(slice_skip(held, peer->scanned), '\n', &tail, &rest);
        struct slice line = slice_head(held, peer->scanned + tail.len);

        peer->scanned = whole ? 0 : held.len;
        if (line.len > max_message(peer)) {
            refuse_oversized(peer);
            return;
        }
        if (!whole)
            return;
        if (peer->rationed && (peer->calls > 0 || buffer_len(&peer->out) > 0)) {
            refuse_pipelined(peer);
            return;
        }

        serve_line(peer, line, rest.len == 0);
        buffer_consume(&peer->in, line.len + 1);
    }
}

static int on_peer(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct rpc_peer *peer = userdata;
    bool gone = events & (EPOLLHUP | EPOLLERR);

    (void)source, (void)fd;
    peer->pinned++;
    if (events & EPOLLIN) {
        ssize_t got = channel_read(&peer->channel, &peer->in, &peer->fds_in);

        if (got > 0)
            serve_lines(peer);
        else if (got != -EAGAIN)
            peer->ending = true;
        gone &= got <= 0; /* What it sent before it left is still served. */
    }
    peer->pinned--;

    if (!peer->server)
        peer_collect(peer);
    else if (gone)
        peer_close(peer);
    else
        peer_flush(peer);
    return 0;
}

/* Takes over the channel. NULL if it cannot be watched. */
static struct rpc_peer *peer_open(struct rpc_server *server, struct channel channel, enum role role)
{
    struct rpc_peer *peer = NEW(struct rpc_peer);

    if (sd_event_add_io(server->loop, &peer->source, channel.fd, EPOLLIN, on_peer, peer) < 0) {
        channel_close(&channel);
        free(peer);
        return NULL;
    }
    peer->server = server;
    peer->channel = channel;
    peer->role = role;
    peer->in.sensitive = peer->out.sensitive = true;
    LIST_INSERT_HEAD(&server->peers, peer, link);
    return peer;
}

int rpc_server_adopt(struct rpc_server *server, struct channel channel, enum role role)
{
    struct rpc_peer *peer = peer_open(server, channel, role);

    if (!peer)
        return -ENOMEM;
    peer->adopted = true;
    peer->caller = (struct caller){.uid = -1, .gid = -1};
    return 0;
}

enum role rpc_identify_service(void *context, const struct caller *caller)
{
    (void)context;
    if (caller->uid == 0)
        return ROLE_ADMIN;
    if (caller->uid == service_uid(SERVICE_GATEWAY))
        return ROLE_GATEWAY;
    return caller->uid == service_uid(SERVICE_PANEL) ? ROLE_PANEL : ROLE_NONE;
}

/* A stranger is told so and never read, and so cannot use up descriptors or memory. */
static void turn_away(int fd, const struct rpc_call *call, int status)
{
    AUTO(buffer_release) struct buffer out = {0};

    write_reply(&out, call, status);
    channel_write(&(struct channel){.fd = fd}, &out, NULL);
}

static int check_ration(const struct rpc_server *server, struct rpc_call *knock)
{
    const struct rpc_peer *peer;
    size_t open = 0;

    LIST_FOREACH(peer, &server->peers, link)
        open += peer->caller.uid == knock->caller.uid;
    if (open < RATIONED_CONNECTIONS)
        return 0;
    return error_set_code(&knock->error, EBUSY, "busy",
                          "you have %d connections open already. End some of your other `tower` "
                          "commands, such as `tower log --follow`.",
                          RATIONED_CONNECTIONS);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata)
{
    struct rpc_server *server = userdata;
    AUTO(close) int fd = accept_paced(source, listener, NULL);
    AUTO(caller_release) struct caller caller = {0};

    (void)events;
    if (fd < 0 || caller_read(fd, &caller) < 0)
        return 0;

    struct rpc_call knock = {.caller = caller};
    int r = admit(&server->options, fd, &knock);
    bool rationed = knock.by_person && server->options.ration_people;
    if (r < 0 || (rationed && (r = check_ration(server, &knock)) < 0)) {
        turn_away(fd, &knock, r);
        return 0;
    }

    struct rpc_peer *peer = peer_open(server, (struct channel){.fd = TAKE_FD(fd)}, knock.role);
    if (!peer) {
        log_warning("cannot watch a connection from uid %u", caller.uid);
        return 0;
    }
    peer->caller = caller;
    caller.groups = NULL;
    peer->rationed = rationed;
    if (rationed && knock.role == ROLE_USER) /* An admin must get through to stop a flood. */
        sd_event_source_set_priority(peer->source, SD_EVENT_PRIORITY_IDLE);
    return 0;
}

int rpc_server_listen(struct rpc_server *server, int fd)
{
    sd_event_source *source;
    int r = sd_event_add_io(server->loop, &source, fd, EPOLLIN, on_connection, server);

    if (r < 0) {
        close(fd);
        return r;
    }
    *ARRAY_PUSH(server->listeners, server->listener_count) = source;
    return sd_event_source_set_io_fd_own(source, true);
}

struct rpc_server *rpc_server_new(sd_event *loop, const struct rpc_options *options)
{
    struct rpc_server *server = NEW(struct rpc_server);

    server->loop = loop;
    server->options = *options;
    if (!options->identify)
        server->options.identify = rpc_identify_service;
    LIST_INIT(&server->peers);
    return server;
}

void rpc_server_free(struct rpc_server *server)
{
    if (!server)
        return;
    for (struct rpc_peer *peer = LIST_FIRST(&server->peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        peer_close(peer);
    }
    for (size_t i = 0; i < server->listener_count; i++)
        sd_event_source_disable_unref(server->listeners[i]);
    free(server->listeners);
    free(server);
}

int rpc_unpack(struct rpc_call *call, const char *format, ...)
{
    json_error_t problem;
    va_list args;

    va_start(args, format);
    int r = json_vunpack_ex(call->params, &problem, 0, format, args);
    va_end(args);
    if (r < 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "bad params: %s", problem.text);
    return 0;
}
