#include "gateway/upstream/guard.h"

static bool is_wildcard(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_UNSPECIFIED(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr32[3] == 0);
}

/* Only an address of this host can be bound. Nothing is sent, and any doubt counts as yes. */
static bool is_local(const struct in6_addr *ip)
{
    union socket_address address = socket_address_of(ip, 0);
    AUTO(close) int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return true;
    return bind(fd, &address.any, socket_address_len(&address)) == 0 || errno != EADDRNOTAVAIL;
}

static bool reaches(const union socket_address *address, const union socket_address *listener)
{
    if (listener->any.sa_family == AF_UNSPEC ||
        socket_address_port(address) != socket_address_port(listener))
        return false;

    struct in6_addr ip = socket_address_ip(address), bound = socket_address_ip(listener);

    return is_wildcard(&bound) ? is_local(&ip) : IN6_ARE_ADDR_EQUAL(&ip, &bound);
}

enum address_class guard_classify(const union socket_address *address,
                                  const union socket_address *own, size_t own_count)
{
    struct in6_addr ip = socket_address_ip(address);

    for (size_t i = 0; i < own_count; i++)
        if (reaches(address, &own[i]))
            return ADDRESS_FORBIDDEN;
    return address_classify(&ip, address->any.sa_family);
}
