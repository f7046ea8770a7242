/* Checks and edits a container's config.json (the OCI runtime specification, config-linux.md). */
#pragma once

#include "common/host/run_limits.h"
#include "common/state/container_tokens.h"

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

/* 0 if Docker set none. */
uint64_t spec_limit(const json_t *spec, enum run_limit limit);
void spec_set_limit(json_t *spec, enum run_limit limit, uint64_t amount);

/* Mounts a tmpfs at /tmp, unless something is mounted there or below. */
void spec_mount_tmp(json_t *spec);

/* Gives a size to each tmpfs that has none. */
void spec_size_memory_folders(json_t *spec, uint64_t size);
