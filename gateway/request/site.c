#include "gateway/request/site.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "common/base/memory.h"

#define TCP_HEADER_MAX 60

static bool ask_for_note(int fd, struct capture_note *note)
{
    return getsockopt(fd, SOL_SOCKET, CAPTURE_SOCKET_OPTION, note, &(socklen_t){sizeof(*note)}) ==
           0;
}

static bool read_note_from_syn(int fd, struct capture_note *note)
{
    struct {
        struct iphdr ip;
        struct capture_note note;
        char tcp[TCP_HEADER_MAX];
    } syn = {0};

    if (getsockopt(fd, IPPROTO_TCP, TCP_SAVED_SYN, &syn, &(socklen_t){sizeof(syn)}) < 0 ||
        syn.ip.version != IPVERSION || syn.ip.ihl * 4 != offsetof(__typeof__(syn), tcp))
        return false;
    *note = syn.note;
    return note->option == CAPTURE_IP_OPTION;
}

/* A stand-in that this runtime was never given is an address like any other. */
static void name_host(struct site *site, struct stand_ins *stand_ins)
{
    struct in6_addr address;

    memcpy(&address, site->note.address, sizeof(address));
    if (site->note.names_localhost)
        host_parse(SLICE("localhost"), &site->host);
    else if (!stand_ins_find(stand_ins, &address, &site->host))
        site->host = host_of_address(&address);
}

struct site *site_of_arrival(const struct arrival *arrival)
{
    struct capture_note note;

    if (!(arrival->approach == APPROACH_CAPTURED && ask_for_note(arrival->fd, &note)) &&
        !(arrival->approach == APPROACH_LINK && read_note_from_syn(arrival->fd, &note)))
        return NULL;

    struct site *site = NEW(struct site);

    *site = (struct site){.port = note.port, .note = note};
    name_host(site, arrival->origin->stand_ins);
    return site;
}

void site_free(struct site *site)
{
    if (!site)
        return;
    lease_close(site->lease);
    connection_free(site->upstream);
    free(site);
}
