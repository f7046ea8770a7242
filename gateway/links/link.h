/* A worker's pipelined connection to the governor or to vaultd. Callers append to `out` and wake
 * the task, which writes once for all of them. It is opened on demand, so a service that returns
 * is found by the very next request. */
#pragma once

#include "common/ipc/channel.h"
#include "common/net/address.h"
#include "gateway/io/timer.h"

struct link_address {
    const char *path; /* NULL for TCP. */
    union socket_address tcp;
    struct role_key key;
};

struct link {
    struct task task;
    struct watch watch;
    struct channel channel;
    struct buffer in, out;
    uint32_t events;
    bool handshaking;
};

void link_init(struct link *link, void (*run)(struct task *));

static inline bool link_is_open(const struct link *link)
{
    return link->channel.fd >= 0;
}

int link_open(struct link *link, const struct link_address *address);

/* Writes what it can and reads what has come. After a negative errno, close the link. */
int link_transfer(struct link *link);

void link_close(struct link *link);
