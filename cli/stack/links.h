/* Finds where a container's network meets the host's. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/text.h"

/* Appends to `names` the host's end of each veth in the network namespace of `pid`. Any other
 * kind of link is an error, since the host would not see its traffic. */
int links_find_host_ends(pid_t pid, json_t *names, struct error *error);
