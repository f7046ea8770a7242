#include "panel/door.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "common/net/socket.h"

#define NO_OWNER ((uid_t)-1)

static void describe(const union socket_address *address, __be32 *ip, __be16 *port)
{
    struct in6_addr mapped = socket_address_ip(address);

    memcpy(ip, &mapped, sizeof(mapped));
    *port = htons(socket_address_port(address));
}

/* sock_diag(7) names the owner of the other end, if that is on this host. It takes IPv4 v4-mapped,
 * and answers before send() returns. */
static uid_t owner_of_peer(const struct door *door, int connection)
{
    union socket_address ours, theirs;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {AF_INET6, IPPROTO_TCP, .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer;
    struct inet_diag_sockid *id = &question.body.id;

    if (getsockname(connection, &ours.any, &(socklen_t){sizeof(ours)}) < 0 ||
        getpeername(connection, &theirs.any, &(socklen_t){sizeof(theirs)}) < 0)
        return NO_OWNER;
    describe(&theirs, id->idiag_src, &id->idiag_sport);
    describe(&ours, id->idiag_dst, &id->idiag_dport);

    if (send(door->diagnostics, &question, sizeof(question), 0) < 0 ||
        recv(door->diagnostics, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer) ||
        answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return NO_OWNER;
    return answer.body.idiag_uid;
}

static int on_knock(sd_event_source *source, int listener, uint32_t events, void *context)
{
    const struct door *door = context;
    AUTO(close) int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    (void)source, (void)events;
    if (connection >= 0 && owner_of_peer(door, connection) != door->unwelcome)
        door->admit(door->context, TAKE_FD(connection));
    return 0;
}

int door_open(struct door *door, sd_event *loop, const union socket_address *address,
              struct error *error)
{
    door->listener = socket_listen_tcp(address, "--listen", error);
    if (door->listener < 0)
        return door->listener;
    door->diagnostics = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (door->diagnostics < 0)
        return error_set(error, errno, "cannot ask the kernel who connects: %m");

    int status = sd_event_add_io(loop, NULL, door->listener, EPOLLIN, on_knock, door);
    return status < 0 ? error_set(error, -status, "cannot watch the listener: %m") : 0;
}
