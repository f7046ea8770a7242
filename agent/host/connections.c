#include "agent/host/connections.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "agent/host/cgroup.h"
#include "agent/host/netlink.h"
#include "common/base/memory.h"

struct connection_survey {
    const struct spec *spec;
    uint64_t *cgroups;
    size_t cgroup_count;
    struct inet_diag_msg *doomed;
    size_t doomed_count;
};

static void note_cgroup(const char *folder, uint64_t id, void *context)
{
    struct connection_survey *survey = context;

    (void)folder;
    *ARRAY_PUSH(survey->cgroups, survey->cgroup_count) = id;
}

static bool is_allowed(const struct spec *spec, const struct inet_diag_msg *socket)
{
    uint32_t mapped[4] = {0, 0, htonl(0xffff), socket->id.idiag_dst[0]};
    const void *peer = socket->idiag_family == AF_INET ? mapped : socket->id.idiag_dst;

    for (size_t i = 0; i < spec->flow_count; i++)
        if (spec->flows[i].port == ntohs(socket->id.idiag_dport) &&
            memcmp(spec->flows[i].to.address.bytes, peer, sizeof(mapped)) == 0)
            return true;
    return false;
}

static void note_socket(const struct nlmsghdr *reply, void *context)
{
    const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(reply);
    const struct nlattr *cgroup = netlink_attribute(reply, sizeof(*socket), INET_DIAG_CGROUP_ID);
    struct connection_survey *survey = context;

    if (!cgroup || is_allowed(survey->spec, socket))
        return;
    for (size_t i = 0; i < survey->cgroup_count; i++)
        if (survey->cgroups[i] == mnl_attr_get_u64(cgroup))
            *ARRAY_PUSH(survey->doomed, survey->doomed_count) = *socket;
}

static struct inet_diag_req_v2 *begin(union netlink_message *message, int type, int family)
{
    mnl_nlmsg_put_header(message)->nlmsg_type = type;

    struct inet_diag_req_v2 *request =
        mnl_nlmsg_put_extra_header(&message->header, sizeof(*request));
    request->sdiag_family = family;
    request->sdiag_protocol = IPPROTO_TCP;
    request->idiag_states = ~(1U << TCP_LISTEN | 1U << TCP_TIME_WAIT | 1U << TCP_CLOSE);
    return request;
}

static int list_sockets(struct mnl_socket *diag, int family, struct connection_survey *survey)
{
    union netlink_message message;

    begin(&message, SOCK_DIAG_BY_FAMILY, family);
    message.header.nlmsg_flags = NLM_F_DUMP;
    return netlink_request(diag, &message.header, note_socket, survey);
}

static int destroy_socket(struct mnl_socket *diag, const struct inet_diag_msg *socket)
{
    union netlink_message message;

    begin(&message, SOCK_DESTROY, socket->idiag_family)->id = socket->id;

    int r = netlink_request(diag, &message.header, NULL, NULL);
    return r == -ENOENT || r == -ESTALE ? 0 : r; /* It has closed meanwhile. */
}

int connections_cut(const struct spec *spec)
{
    AUTO(mnl_socket_close) struct mnl_socket *diag = NULL;
    struct connection_survey survey = {.spec = spec};
    int r = netlink_open(NETLINK_SOCK_DIAG, 0, &diag);

    cgroup_walk(spec->target, note_cgroup, &survey);
    if (r == 0)
        r = list_sockets(diag, AF_INET, &survey);
    if (r == 0)
        r = list_sockets(diag, AF_INET6, &survey);
    for (size_t i = 0; r == 0 && i < survey.doomed_count; i++)
        r = destroy_socket(diag, &survey.doomed[i]);
    free(survey.cgroups);
    free(survey.doomed);
    return r;
}
