/* The names that one runtime has looked up, by their stand-in addresses.
 *
 * A stand-in comes from a hash of the runtime and the name. So it means nothing to another runtime,
 * and a name that was forgotten gets the same one again. The table never fills: a new name takes
 * the place of an old one, and last of all of one that was connected to. Any thread may use it. */
#pragma once

#include "common/net/address.h"

/* In the file `fd`, which an earlier gateway may have filled; with -1, in memory. NULL on failure.
 */
struct stand_ins *stand_ins_open(int fd, const char *runtime);

/* Takes NULL. */
void stand_ins_close(struct stand_ins *table);

/* `family` is AF_INET, which is given v4-mapped, or AF_INET6. */
struct in6_addr stand_ins_assign(struct stand_ins *table, const char *name, int family);

/* For a connection. False if the address stands for no name. */
bool stand_ins_find(struct stand_ins *table, const struct in6_addr *address, struct host *host);
