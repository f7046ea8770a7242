/* Visits to other network namespaces. A socket made during one belongs there for good. */
#pragma once

#include <stdint.h>

#include "common/base/cleanup.h"

/* `AUTO(netns_leave) int home = netns_enter(fd);` Each gives the way back, or a negative errno. */
int netns_enter(int netns_fd);
int netns_enter_new(void);
void auto_netns_leave(int *home);

/* Of the calling thread. */
int netns_open(void);
int netns_cookie(uint64_t *cookie);
