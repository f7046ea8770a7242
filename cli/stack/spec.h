/* Checks and edits a container's config.json (the OCI runtime specification, config-linux.md). */
#pragma once

#include "common/error.h"
#include "common/text.h"

/* Every pinned container is below this cgroup, under either of Docker's cgroup drivers. */
#define RUNTIME_SLICE "tower-runtime.slice"
#define RUNTIME_CGROUP "/tower.slice/" RUNTIME_SLICE

#define KEYS_FOLDER "/run/keys/"

int spec_load(const char *path, json_t **spec, struct error *error);
int spec_save(const json_t *spec, const char *path, struct error *error);

/* Refuses a container that could leave its pin, takes CAP_NET_RAW from the others, and moves them
 * below RUNTIME_CGROUP. */
int spec_confine(json_t *spec, const char *id, bool systemd_cgroup, struct error *error);

uid_t spec_user(const json_t *spec);

/* Replaces any value that the container was given. */
void spec_set_variable(json_t *spec, const char *name, const char *value);

/* Mounts one file read-only, over anything else at that place. */
void spec_mount_file(json_t *spec, const char *source, const char *destination);
