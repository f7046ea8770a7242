/* Rows that retention has taken out of the middle of the chain. A gap's MAC binds the link before
 * it to the last link within it, from which the next row follows. It takes over what its rows had
 * in `closes`. */
#pragma once

#include "governor/audit/checkpoint.h"

#define GAP_COLUMNS "seq, first_seq, last_mac, closes, mac"

struct gap {
    int64_t first;
    struct chain_link last;
    struct buffer closes; /* As distances below `last`. */
    struct mac mac;
};

/* In the order of the chain. Zeroed, it is empty. */
struct gaps {
    struct gap *at;
    size_t count, crossed;
};

/* Those that hold a row above `after` and up to `upto`. */
void gaps_read(struct db *db, int64_t node, int64_t after, int64_t upto, struct gaps *gaps);

/* If a gap with a good MAC starts just after `at`, moves `at` to its end and gives it. */
const struct gap *gaps_cross(struct gaps *gaps, struct signer *signer, struct chain_link *at);

void auto_gaps_release(struct gaps *gaps);

/* The link as the database has it, in a row or at a gap's end. What follows it proves it. */
struct chain_link link_at(struct db *db, int64_t node, const struct checkpoint *chain, int64_t seq);

/* How many rows lie in the gaps that end above `after`. */
int64_t gaps_count_rows(struct db *db, int64_t node, int64_t after);
