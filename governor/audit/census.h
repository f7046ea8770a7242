/* How much of the log each owner holds, and how much each must give up for it to fit. Those who
 * hold the most are cut down to one level, and the others lose nothing. */
#pragma once

#include "governor/store/db.h"

struct holding {
    int64_t rows, bytes, first_seq;
    int64_t rows_to_go;
    bool is_operator;
};

/* Zeroed but for its range, it is empty. */
struct census {
    int64_t after, upto;
    struct hashmap holdings; /* By owner: see removal.h. */
    int64_t bytes;
};

/* Counts a short while's worth of rows, within the open transaction. True if more are left. */
bool census_count_some(struct census *census, struct db *db, int64_t node);

/* Sets each `rows_to_go`, so that `bytes` are left in all. */
void census_share_out(struct census *census, int64_t bytes);

void census_release(struct census *census);
