/* TCP sockets, as the gateway wants them. */
#pragma once

#include "common/base/clock.h"
#include "common/net/address.h"

/* No delay on small writes, and keep-alive probes, which hold a NAT's mapping through long silences
 * and find a peer that has vanished. Accepted sockets inherit both from their listener. */
void tcp_tune(int fd);

/* Starts to connect. Gives the descriptor or a negative errno. */
int tcp_connect(const union socket_address *address);

/* Why the connection failed, as a negative errno. */
int tcp_failure(int fd);

/* Fails the connection once sent bytes have gone unacknowledged for this long. */
void tcp_give_up_after(int fd, uint64_t delay);

/* How many bytes a send would surely take now. */
size_t tcp_send_room(int fd);

/* The socket counts as readable only once this much has come. A read still gives what there is. */
void tcp_wake_at(int fd, int bytes);
