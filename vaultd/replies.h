/* Answers a repeated `use` without JSON, SQLite or key derivation, which are nearly all of its
 * cost. A reply is kept in an envelope, so no secret lies in memory between calls.
 * Zeroed, it is empty. */
#pragma once

#include "common/base/hashmap.h"
#include "common/keys/crypto.h"

struct replies {
    struct hashmap by_call; /* A call's line behind its id, to a struct buffer. */
    struct secret *key;
    size_t bytes;
    uint64_t generation;
};

/* `generation` names all else that a reply depends on. When it changes, all is forgotten. */
void replies_remember(struct replies *replies, uint64_t generation, struct slice line,
                      const json_t *result);
bool replies_answer(struct replies *replies, uint64_t generation, struct slice line,
                    struct buffer *out);

void replies_forget(struct replies *replies);
