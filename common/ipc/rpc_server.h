/* The serving side of the JSON sockets; rpc.h shows the format. Calls dispatch from a table whose
 * rows say who may make them. Calls may be pipelined; all replies of a turn go in one write. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/text.h"
#include "common/host/caller.h"
#include "common/ipc/channel.h"

struct rpc_server;
struct rpc_peer;

struct rpc_call {
    void *context;
    struct rpc_peer *peer;
    enum role role;
    bool by_person;       /* The caller is neither root nor one of Tower's services. */
    struct caller caller; /* The peer's. On TCP the pid is 0 and the ids are -1. */
    struct slice line;    /* The message as it came; valid until the handler returns. */
    json_t *id, *params;  /* `params` is always an object. */
    struct fd_list fds;   /* Those that the handler does not TAKE_FD() are closed. */

    /* For the handler to fill; the server releases them. */
    json_t *result; /* NULL stands for {}. */
    struct fd_list reply_fds;
    struct error error;                   /* An empty code is sent as "failed". */
    void (*amend)(struct rpc_call *call); /* Runs before a result that came later is sent. */
};

/* A handler gives 0, a negative errno with `error` set, or RPC_LATER. After RPC_LATER the call
 * lives until rpc_finish(), even if its peer leaves. */
#define RPC_LATER 1
void rpc_finish(struct rpc_call *call, int status);

/* Whether its peer has left. */
bool rpc_call_is_abandoned(const struct rpc_call *call);

struct rpc_method {
    const char *name;
    unsigned roles;
    int (*handle)(struct rpc_call *call);
};

struct rpc_options {
    const struct rpc_method *methods; /* Ended by a zeroed row. */
    void *context;
    size_t max_message; /* A longer line gets "too_large" and the connection is closed. */

    /* NULL stands for rpc_identify_service(). It is asked again at each call, so that a reload
     * reaches open connections. A caller in a sandbox or a pinned cgroup is refused before. */
    enum role (*identify)(void *context, const struct caller *caller);
    const char *how_to_get_in; /* For a caller with no role. NULL: "Call as root." */

    /* Keeps people from starving the service: each gets a few connections, with one short call at
     * a time. Users are heard only when nothing else is waiting. */
    bool ration_people;

    void (*on_close)(void *context, struct rpc_peer *peer); /* May be NULL. */

    /* Tried on each line before it is parsed, for a call on a request's path. True means that it
     * appended the whole reply line. It must check the role itself. May be NULL. */
    bool (*shortcut)(void *context, enum role role, struct slice line, struct buffer *out);
};

/* Root is admin, and the gateway and the panel are known by their users. */
enum role rpc_identify_service(void *context, const struct caller *caller);

struct rpc_server *rpc_server_new(sd_event *loop, const struct rpc_options *options);
void rpc_server_free(struct rpc_server *server);
DEFINE_AUTO(struct rpc_server *, rpc_server_free)

/* Each takes over what it is given: a listening UNIX socket, or a connection of a known role. */
int rpc_server_listen(struct rpc_server *server, int fd);
int rpc_server_adopt(struct rpc_server *server, struct channel channel, enum role role);

/* json_unpack() on the params. A mismatch is the error "bad_params". */
int rpc_unpack(struct rpc_call *call, const char *format, ...);
