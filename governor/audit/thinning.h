/* Retention by size, which takes the oldest rows of some owners out of the chain, a block at a
 * time. Only rows whose MACs hold are taken, so that a gap never covers what someone else has done.
 */
#pragma once

#include "governor/audit/census.h"
#include "governor/audit/gap.h"
#include "governor/audit/summary.h"

/* Zeroed but for `upto`, it is at the start. */
struct thinning {
    int64_t after, upto;

    /* The plan for one block. */
    int64_t block;
    struct gaps made;
    struct hashmap losses; /* By owner: the last row, as an int64_t. */
};

/* Each works within the open transaction. thinning_plan() only reads. It counts down the census's
 * `rows_to_go`, and gives false when there is no more to do. */
bool thinning_plan(struct thinning *thinning, struct census *census, struct db *db, int64_t node,
                   const struct checkpoint *chain, struct signer *signer);
void thinning_write(const struct thinning *thinning, struct db *db, int64_t node,
                    struct summariser *summariser);

void thinning_release(struct thinning *thinning);
