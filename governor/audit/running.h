/* The rows whose outcome is not stored yet, and the tokens to charge for each if it never comes.
 * The checkpoint lists them, so that the next governor need not search the log. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/hashmap.h"

#define RUNNING_FIELD_LEN 8 /* A packed list has a seq and the tokens, for each row. */

/* Zeroed, it is empty. */
struct running {
    struct hashmap by_seq;
};

/* Adds the row if it is not there. */
void running_set(struct running *running, int64_t seq, uint64_t owed);
void running_remove(struct running *running, int64_t seq);

void running_pack(const struct running *running, struct buffer *packed);
void running_release(struct running *running);
