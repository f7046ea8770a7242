/* Finds one node's rows that match a filter, reading only where the summaries point. */
#pragma once

#include "governor/audit/filter.h"
#include "governor/audit/summary.h"
#include "governor/store/node.h"

/* The node has the rows above `after` and up to `upto`. A caller may narrow that. */
struct extent {
    const struct node *node;
    int64_t after, upto;
    struct summarised summarised;
};

/* Leaves out the rows up to `floor`, which retention may not have deleted yet. */
struct extent extent_read(struct db *db, const struct node *node, int64_t floor);

struct scan {
    const struct filter *filter;
    bool backwards;
    int64_t limit; /* Counts down. */

    /* Gets a row of SELECT_STORED, and must not use the database. False ends the scan. */
    bool (*visit)(void *context, const struct value *stored);
    void *context;
};

/* False if it ended early. */
bool scan_rows(struct db *db, struct extent extent, struct scan *scan);
