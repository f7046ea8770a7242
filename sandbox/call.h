/* One connection, served by a process that may block. The lines are those of common/ipc/rpc.h. */
#pragma once

#include "common/ipc/packet.h"
#include "common/ipc/rpc.h"

struct call {
    struct rpc_client line;
    json_t *request, *params;
    const char *method;
    struct fd_list fds; /* Those that came with the request. */
    struct error error;
};

/* Takes over a non-blocking socket. */
void call_open(struct call *call, int fd);

/* Waits for the next request. If `method` is not NULL, no other will do. */
int call_read(struct call *call, const char *method);

/* Takes over `result`. It and `fds` may be NULL. */
void call_answer(struct call *call, json_t *result, const struct fd_list *fds);

/* Answers with `call->error`. */
void call_refuse(struct call *call);

void call_close(struct call *call);

static inline void auto_call_close(struct call *call)
{
    call_close(call);
}
