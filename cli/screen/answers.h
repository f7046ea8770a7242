/* A question can reach the terminal around the screen's filter, as through `tower run ... | tee`.
 * Its answer still comes back among the keys, and is emptied there. No key is ever held back. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is ready. */
struct answer_filter {
    enum { AMONG_KEYS, AFTER_ESCAPE, IN_ANSWER_NUMBER, IN_PRIVATE_ANSWER } state;
    unsigned number;
    unsigned tail_left; /* Of a character in UTF-8. */
    uint8_t previous;
};

/* Filters in place, and gives the new length. */
size_t answer_filter_apply(struct answer_filter *filter, char *keys, size_t len);
