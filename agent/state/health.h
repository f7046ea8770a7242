/* Whether the other services of this host answer, for the report to the governor. */
#pragma once

#include "agent/base/peer.h"
#include "common/host/layout.h"

struct checked_service {
    struct health *health;
    enum service service;
    struct peer peer;
    const char *state; /* NULL until it is known. */
    uint64_t asked_at;
    bool awaited;
};

struct health {
    struct checked_service services[3];
    json_t *vault; /* vaultd's last answer. */
    bool has_news;
};

void health_init(struct health *health, sd_event *loop, const struct layout *layout);
void health_release(struct health *health);

/* Asks those that are due. */
void health_check(struct health *health);

/* `services` and `vault`, or NULL until each service has been heard of. */
json_t *health_to_json(const struct health *health);
