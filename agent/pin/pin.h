/* One pinned cgroup, interface, bridge or sandbox, and the state of its two kernel walls. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "agent/base/spec.h"
#include "agent/pin/account.h"
#include "agent/pin/hook.h"

enum pin_state {
    PIN_WAITING,  /* For its target to exist, or to come up so that it can be probed. */
    PIN_ENFORCED, /* Both walls stand, and each has stopped a probe. */
    PIN_BROKEN,   /* One does not, for the reason in `problem`. The other is kept up. */
};

/* What was raised, kept across restarts so that tampering shows. Zeroed: nothing was. */
struct raised {
    uint64_t target; /* The cgroup's id, or the interface's index. */
    uint32_t programs[HOOK_COUNT];
    uint64_t policy_digest;
    uint64_t table_digest;    /* Of its table, or of its part of the shared one. */
    uint64_t junction_digest; /* Only in the shared table. */
    unsigned cgroup_level;    /* As nftables counts it. */
};

struct agent;
struct pin;

/* A sandbox lives as long as its run, and any other pin until it is unpinned. */
struct pin_life {
    /* Inspects and repairs its walls, or ends it. With `renew` they are raised afresh. */
    void (*tend)(struct agent *agent, struct pin *pin, bool renew);

    json_t *(*to_json)(const struct pin *pin); /* As in `status`. */
    json_t *(*save)(const struct pin *pin);    /* More for the ledger. May be NULL. */
};

struct pin {
    const struct pin_life *life;
    struct tower_id id;
    struct spec spec;
    enum pin_state state;
    struct error problem;
    bool broken[LAYER_COUNT]; /* Which failed. Both, if no probe could be sent. */
    uint64_t retry_at;
    char unrepaired[LAYER_COUNT][128]; /* Tampering whose repair is still owed a row. */

    struct raised raised;
    bool level_proven; /* `raised.cgroup_level` has stopped a probe of this agent. */
    int cgroup_fd;
    int links[HOOK_COUNT];       /* Held as well as pinned, so that removing a pin opens no gap. */
    struct netfilter *netfilter; /* Of the namespace that holds its table. */
    LIST_ENTRY(pin) sharing;     /* In its `cgroup_pins`. */
    uint64_t netns_cookie;

    /* From when each wall was last found whole. While these stay, an inspection is cheap. */
    uint64_t checked_folder_time;
    uint32_t checked_generation;

    struct drop_account account;
    sd_event_source *arrival; /* Watches for the cgroup to be made again. */
    struct sandbox *sandbox;  /* NULL for other kinds. */
};

struct pin *pin_new(const struct pin_life *life, struct tower_id id, const struct spec *spec);

void pin_use_netfilter(struct pin *pin, struct netfilter *netfilter);

/* Lets go of it. Its walls stay. */
void pin_free(struct pin *pin);

/* As in `status`. */
json_t *pin_to_json(const struct pin *pin);
