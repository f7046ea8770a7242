/* The log's index. An ordinary one would cost every request several page writes, so this one is
 * made afterwards, a block of rows at a time. For each minute and each combination of event,
 * operator, sandbox, verdict and host in a block, a line says where those rows lie and how many
 * events they stand for. It follows from the rows alone, so verification can make it again. */
#pragma once

#include "governor/store/db.h"

#define GROUPED_COUNT 5
#define GROUPED_COLUMNS "event, operator, sandbox, verdict, host"
#define SUMMARY_COLUMNS "seq, last_seq, first_time, last_time, total, " GROUPED_COLUMNS

/* Block N holds the rows above N * BLOCK_ROWS, up to (N + 1) * BLOCK_ROWS. */
#define BLOCK_ROWS 4096

static inline int64_t block_of(int64_t seq)
{
    return (seq - 1) / BLOCK_ROWS;
}

/* The seq that ends the block of `seq`; 0 for 0. */
static inline int64_t block_end(int64_t seq)
{
    return (seq + BLOCK_ROWS - 1) / BLOCK_ROWS * BLOCK_ROWS;
}

/* Each works within the open transaction. */

/* Packs the lines of the first few whole blocks above `floor` and up to `head` that have none. */
void summary_make_next(struct db *db, int64_t node, int64_t floor, int64_t head,
                       struct buffer *packed);
void summary_store(struct db *db, int64_t node, struct slice packed);

/* The rows above `after` and up to `upto` have lines. Both are 0 if none have. */
struct summarised {
    int64_t after, upto;
};
struct summarised summary_extent(struct db *db, int64_t node, int64_t floor);

/* Whether the block's stored lines are those that its rows give. */
bool summary_is_right(struct db *db, int64_t node, int64_t block);
