/* `tower-agent --checkup`, for `tower doctor`: raises and proves trial pins with the code that
 * enforces, in namespaces of its own, which the calling process never leaves again. */
#pragma once

#include "common/base/text.h"

/* `bpf`, `nftables`, `cgroup_pin` and `interface_pin`, each true or the reason why not; a step that
 * could not be tried is absent. `kernel` is as in `status`. */
json_t *checkup_run(void);
