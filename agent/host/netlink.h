/* Requests to the kernel. It handles each within send(), so nothing here waits. */
#pragma once

#include <libmnl/libmnl.h>

#include "common/base/cleanup.h"

DEFINE_AUTO(struct mnl_socket *, mnl_socket_close)

/* Room for any request that is not a batch. */
union netlink_message {
    struct nlmsghdr header;
    char bytes[1024];
};

/* In the network namespace of the calling thread. `groups` are those to hear from. */
int netlink_open(int protocol, unsigned groups, struct mnl_socket **socket);

/* Passes each reply to `each`, which may be NULL. A dump that a change cut across is -EINTR. */
typedef void netlink_reader(const struct nlmsghdr *reply, void *context);
int netlink_request(struct mnl_socket *socket, struct nlmsghdr *request, netlink_reader *each,
                    void *context);

/* Reads all that is waiting, and gives the first error in it. */
int netlink_drain(struct mnl_socket *socket, netlink_reader *each, void *context);

/* NULL if absent. `offset` is the size of the family's own header. */
const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t offset, int type);
const struct nlattr *netlink_nested(const struct nlattr *parent, int type);
