/* Turns what the kernel counted for one pin into a bounded number of rows whose counts add up.
 *
 * Each layer has a counter of all its drops, and describes as many as it can. Whatever was counted
 * and has no row of its own, for lack of a description or of budget, is owed, and is paid with a
 * row that has only a count. */
#pragma once

#include "bpf/types.h"
#include "common/base/text.h"

enum layer { LAYER_BPF, LAYER_NFT, LAYER_COUNT };

const char *layer_name(enum layer layer);

/* Rows of described drops that a pin may write at once. It earns one more each second. */
#define ACCOUNT_BURST 256

struct drop_tally {
    uint64_t counter;  /* As last read. */
    int64_t owed;      /* Below 0 while descriptions are ahead of the counter. */
    uint64_t reported; /* In rows, ever. */
    uint64_t next_fold;
};

void tally_read(struct drop_tally *tally, uint64_t counter);

/* The counter was made anew. */
void tally_restart(struct drop_tally *tally);

struct drop {
    enum layer layer;
    struct tower_drop what;
    bool has_uid;
    uint64_t count;
    bool folded; /* Only `layer` and `count` mean anything. */
};

struct drop_account {
    struct drop_tally tallies[LAYER_COUNT];
    struct drop *described;
    size_t described_count;
    uint64_t paid_until; /* Each row moves it a second on. */
};

void account_describe(struct drop_account *account, const struct drop *drop);

/* Read the counters, take descriptions, then settle. With `last`, nothing stays owed. */
void account_settle(struct drop_account *account, uint64_t now, bool last,
                    void (*report)(const struct drop *drop, void *context), void *context);

void account_release(struct drop_account *account);
