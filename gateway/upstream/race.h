/* Connects to the first of several addresses that answers (RFC 8305 section 5). The next attempt
 * starts when one fails, or beside it after a short delay. */
#pragma once

#include "gateway/io/timer.h"
#include "gateway/upstream/resolver.h"

/* A further attempt takes the place of the oldest. */
#define RACE_LANES 3

struct race {
    const struct address_list *addresses;
    size_t started;
    struct watch lanes[RACE_LANES];
    size_t lane_address[RACE_LANES];
    struct timer timer;
    int failure;
};

/* `addresses` must last until the race is released. */
void race_init(struct race *race, const struct address_list *addresses, struct task *owner);

/* Gives 0 with the winner moved to `watch`, -EAGAIN, or the last failure once all have failed. */
int race_advance(struct race *race, struct watch *watch, union socket_address *peer);

void race_release(struct race *race);
