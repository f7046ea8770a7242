/* The log's index. An ordinary one would cost every request several page writes, so this one is
 * written a block of rows at a time. For each minute and each combination of event, operator,
 * sandbox, verdict and host in a block, a line says where those rows lie and how many events they
 * stand for. It follows from the rows alone, so verification can make it again. */
#pragma once

#include "governor/store/db.h"

#define SUMMARY_COLUMNS                                                                            \
    "seq, last_seq, first_time, last_time, total, event, operator, sandbox, verdict, host"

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

/* The lines of one block, so far. Zeroed, it is empty. */
struct summariser {
    struct summary_line **lines; /* In the order of their first rows. */
    size_t line_count;
    struct hashmap by_group;
    struct buffer group;
    int64_t last_seq, rows;
};

/* Takes each row just after it is inserted, and with a block's last row stores its lines. */
void summariser_add(struct summariser *summariser, struct db *db, int64_t node, int64_t seq,
                    const struct value *row);
void summariser_release(struct summariser *summariser);

/* The rows above `after` and up to `upto` have lines. Both are 0 if none have. */
struct summarised {
    int64_t after, upto;
};
struct summarised summary_extent(struct db *db, int64_t node, int64_t floor);

/* Makes the block's lines again, after some of its rows were removed. */
void summary_redo(struct summariser *summariser, struct db *db, int64_t node, int64_t block);

/* Whether the block's stored lines are those that its rows give. */
bool summary_is_right(struct db *db, int64_t node, int64_t block);
