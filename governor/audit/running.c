#include "governor/audit/running.h"

#include "common/base/memory.h"

void running_set(struct running *running, int64_t seq, uint64_t owed)
{
    uint64_t *amount = xmalloc(sizeof(*amount));

    *amount = owed;
    free(hashmap_put(&running->by_seq, HASHMAP_KEY(seq), amount));
}

void running_remove(struct running *running, int64_t seq)
{
    free(hashmap_remove(&running->by_seq, HASHMAP_KEY(seq)));
}

void running_pack(const struct running *running, struct buffer *packed)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&running->by_seq, &walk));) {
        int64_t seq;

        memcpy(&seq, entry->key, sizeof(seq));
        buffer_append_uint(packed, seq, RUNNING_FIELD_LEN);
        buffer_append_uint(packed, *(const uint64_t *)entry->value, RUNNING_FIELD_LEN);
    }
}

void running_release(struct running *running)
{
    hashmap_clear(&running->by_seq, free);
}
