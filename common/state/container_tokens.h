/* The record of each runtime token that the stack has given to a container. It holds only the
 * token's id, and stays until the governor has revoked that. The runtime's wrapper asks at the
 * container's end. The agent asks for any whose container is gone, however it went. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/host/layout.h"

/* Every pinned container is below this cgroup, under either of Docker's cgroup drivers. */
#define RUNTIME_SLICE "tower-runtime.slice"
#define RUNTIME_CGROUP "/tower.slice/" RUNTIME_SLICE

/* Stands for the container of `stack up --topology-only`, which has no such cgroup. */
#define UNPINNED_CONTAINER "unpinned"

/* Gives a descriptor. While that is open, the container counts as starting. */
int container_token_record(const struct layout *layout, const char *container, const char *id,
                           struct error *error);

/* A {path, container, id} for each record. */
json_t *container_tokens_list(const struct layout *layout);

/* Its pinned container is not starting, and has no process. */
bool container_token_is_orphaned(const json_t *record);

/* The params of `token.revoke`. */
json_t *container_token_revocation(const json_t *record);

json_t *container_actor(const char *container);
