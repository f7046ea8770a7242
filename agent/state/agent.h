/* The agent's state. All of it belongs to one event loop. */
#pragma once

#include "agent/base/peer.h"
#include "agent/bpf/programs.h"
#include "agent/drops/journal.h"
#include "agent/drops/outbox.h"
#include "agent/host/netfilter.h"
#include "agent/pin/pin.h"
#include "agent/state/health.h"
#include "common/config/follower.h"

struct agent {
    struct layout layout;
    struct config *config;
    struct config_follower *follower;
    sd_event *loop;

    struct programs programs;
    struct netfilter netfilter;
    uint64_t netns_cookie;
    struct mnl_socket *interface_news;
    const char *hierarchy; /* Of cgroup v2. */
    char *sandbox_parent;  /* The cgroup above all sandboxes. */

    struct pin **pins; /* Sandboxes too, oldest first. */
    size_t pin_count;
    bool unsaved; /* The ledger is behind. */

    struct granted {
        json_t *by_operator; /* Lists of {host, port}, from the governor's file. */
        ino_t inode;
        struct timespec changed;
        sd_event_source *news;
    } granted;

    struct journal journal;
    struct outbox outbox;
    struct peer gateway, governor, vaultd;
    bool gateway_has_listeners;

    struct courier {
        bool sending_rows, sending_end, sending_report;
        uint64_t next_report;
        struct rpc_call **waiting; /* To be answered when the rows are stored. */
        size_t waiting_count;
    } courier;

    struct health health;

    struct orders {
        struct peer sandbox_service;
        bool awaited;
        uint64_t next_fetch;
    } orders;

    struct admin_rows {
        bool busy;
        uint64_t next_round;
        char *intent_path; /* Of the row on its way; NULL for the vault's. */
        char *batch;       /* The id of the vault's. */
    } admin_rows;

    struct containers {
        size_t revocations_sent;
        uint64_t next_revocations;
        json_t *known;        /* What has been seen of each, by the id of its cgroup. */
        uint64_t parent_id;   /* Of the cgroup above them. */
        json_int_t shortages; /* Of memory below that, as far as they are accounted for. */
    } containers;
};

struct pin *agent_find(const struct agent *agent, const char *id);

int agent_add(struct agent *agent, struct pin *pin, struct error *error);
void agent_remove(struct agent *agent, const struct pin *pin);

/* `pins` and `sandboxes`. */
json_t *agent_status(const struct agent *agent);

/* A pin came, went or changed its state: the ledger and the governor should hear. */
void agent_note_change(struct agent *agent);
