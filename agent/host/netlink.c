#include "agent/host/netlink.h"

#include <sys/socket.h>

/* The most that the kernel puts in one datagram of a dump. */
#define DATAGRAM_SIZE 32768
#define QUEUE_SIZE (2 << 20)

int netlink_open(int protocol, unsigned groups, struct mnl_socket **socket)
{
    AUTO(mnl_socket_close)
    struct mnl_socket *opened = mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK);
    int size = QUEUE_SIZE, on = 1;

    if (!opened || mnl_socket_bind(opened, groups, MNL_SOCKET_AUTOPID) < 0)
        return -errno;
    setsockopt(mnl_socket_get_fd(opened), SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
    setsockopt(mnl_socket_get_fd(opened), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
    mnl_socket_setsockopt(opened, NETLINK_CAP_ACK, &on, sizeof(on));
    *socket = TAKE_PTR(opened);
    return 0;
}

static int read_message(const struct nlmsghdr *message, netlink_reader *each, void *context)
{
    if (message->nlmsg_flags & NLM_F_DUMP_INTR)
        return -EINTR;
    if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
        return mnl_nlmsg_get_payload_len(message) < sizeof(int)
                   ? 0
                   : *(const int *)mnl_nlmsg_get_payload(message);
    if (each)
        each(message, context);
    return 0;
}

/* Unlike mnl_cb_run(), this reads on past an error, and leaves nothing for the next request. */
int netlink_drain(struct mnl_socket *socket, netlink_reader *each, void *context)
{
    _Alignas(struct nlmsghdr) char datagram[DATAGRAM_SIZE];
    int first_error = 0;

    for (;;) {
        int left = (int)mnl_socket_recvfrom(socket, datagram, sizeof(datagram));

        if (left < 0 && errno != ENOBUFS)
            return errno == EAGAIN ? first_error : -errno;
        if (left < 0 && first_error == 0)
            first_error = -ENOBUFS;
        for (const struct nlmsghdr *message = (void *)datagram; mnl_nlmsg_ok(message, left);
             message = mnl_nlmsg_next(message, &left)) {
            int r = read_message(message, each, context);

            if (first_error == 0 && r < 0)
                first_error = r;
        }
    }
}

int netlink_request(struct mnl_socket *socket, struct nlmsghdr *request, netlink_reader *each,
                    void *context)
{
    request->nlmsg_flags |= NLM_F_REQUEST;
    if (mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
        return -errno;
    return netlink_drain(socket, each, context);
}

const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t offset, int type)
{
    const struct nlattr *attribute;

    mnl_attr_for_each(attribute, message, offset) {
        if (mnl_attr_get_type(attribute) == type)
            return attribute;
    }
    return NULL;
}

const struct nlattr *netlink_nested(const struct nlattr *parent, int type)
{
    const struct nlattr *attribute;

    if (!parent)
        return NULL;
    mnl_attr_for_each_nested(attribute, parent) {
        if (mnl_attr_get_type(attribute) == type)
            return attribute;
    }
    return NULL;
}
