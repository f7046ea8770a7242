/* Retention by age, which takes rows off the start of the chain. */
#pragma once

#include "governor/audit/checkpoint.h"

struct expiry {
    struct chain_link anchor; /* The last row to go. */
    int64_t rows;             /* 0 if it is not worth it yet. */
};

/* Each works within the open transaction. `now` is a time that has surely come. */
struct expiry expiry_plan(struct db *db, int64_t node, const struct checkpoint *chain,
                          struct signer *signer, uint64_t now, uint64_t max_age);

/* Deletes a short while's worth of the rows up to the anchor. True if more are left. */
bool expiry_delete_some(struct db *db, int64_t node, int64_t anchor);
