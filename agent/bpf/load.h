/* Loads a compiled BPF object into the kernel, and tells the verifier's refusals from the rest. */
#pragma once

#include <bpf/libbpf.h>

#include "common/base/error.h"
#include "common/base/slice.h"

#define VERIFIER_REFUSED "verifier_refused"

/* `prepare` runs between opening and loading. If the error's code is VERIFIER_REFUSED, the
 * verifier's log has been written to standard error. */
int load_object(struct slice bytes, void (*prepare)(struct bpf_object *object, const void *context),
                const void *context, struct bpf_object **loaded, struct error *error);
