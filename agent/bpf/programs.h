/* The BPF programs and maps of one instance, loaded once for all its pins.
 *
 *   /sys/fs/bpf/tower/INSTANCE/maps-v1/MAP   taken over by the next agent
 *   /sys/fs/bpf/tower/INSTANCE/PIN/HOOK      a link; while it is there, the hook enforces */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/pin/hook.h"
#include "common/base/error.h"
#include "common/base/text.h"

enum map {
    MAP_CGROUPS,
    MAP_INTERFACES,
    MAP_SOCKETS,
    MAP_DROPS,
    MAP_METERS,
    MAP_EPOCH,
    MAP_PROBE,
    MAP_CAPTURES,
    MAP_NOTES,
    MAP_ARRIVALS,
    MAP_LENT_PORTS,
    MAP_COUNT,
};

struct program {
    int fd; /* -1 where this kernel lacks the hook. */
    uint32_t id;
    enum bpf_attach_type attach_type;
};

struct programs {
    char *folder;
    uint32_t filter_handle; /* Tells this instance's tc filters from another's. */
    struct program of[HOOK_COUNT];
    int maps[MAP_COUNT];
    struct bpf_object *objects[4];
    bool warm; /* See hooks_keep_warm(). */
};

const char *hook_name(enum hook hook);

/* Mounts bpffs where nobody has. */
int programs_load(struct programs *programs, const char *instance, struct error *error);
void programs_release(struct programs *programs);

/* What a cgroup pin can close on this kernel, as in `status`. */
json_t *programs_reach(const struct programs *programs);

/* Pins the maps again if they were removed. Gives 1 if it had to, or a negative errno. */
int programs_keep_pinned(const struct programs *programs);

/* Whether a program that an earlier agent loaded is this one's, on the same maps. */
bool programs_recognise(const struct programs *programs, enum hook hook, uint32_t program_id);
