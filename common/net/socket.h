/* Sockets, close-on-exec and non-blocking. Each gives a descriptor or a negative errno. */
#pragma once

#include <sys/types.h>

#include "common/net/address.h"

/* SO_MARK of the gateway's listeners ("Towr"). Setting a mark takes a capability, so the kernel
 * walls can tell the gateway from another program that binds its address. */
#define GATEWAY_SOCKET_MARK 0x546f7772

/* Replaces a stale socket file, but not one that answers. Paths may be longer than sun_path.
 * `owner` may be -1 to keep it. */
int socket_listen_unix(const char *path, mode_t mode, uid_t owner, struct error *error);
int socket_connect_unix(const char *path);

/* `setting` names what the user should change if the address is taken. */
int socket_listen_tcp(const union socket_address *address, const char *setting,
                      struct error *error);

int socket_bind_udp(const union socket_address *address, struct error *error);
