#include "governor/store/tally.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

enum { KEY_TEXT, AMOUNT, EXPIRES, NODE, FIELD_COUNT };

struct node_share {
    int64_t node, amount;
};

struct counter {
    int64_t own, sum;
    uint64_t expires;
    struct node_share *others;
    size_t other_count;
    bool changed;
    size_t key_len;
    char key[];
};

static void counter_free(void *owned)
{
    struct counter *counter = owned;

    free(counter->others);
    free(counter);
}

static bool has_expired(const struct counter *counter, uint64_t now)
{
    return counter->expires && counter->expires <= now;
}

static struct counter *find_or_add(struct tally *tally, struct slice key, uint64_t expires)
{
    struct counter *counter = hashmap_get(&tally->counters, key);

    if (!counter) {
        counter = xcalloc(1, sizeof(*counter) + key.len);
        counter->key_len = key.len;
        memcpy(counter->key, key.ptr, key.len);
        hashmap_put(&tally->counters, key, counter);
    }
    counter->expires = expires;
    return counter;
}

static void mark_changed(struct tally *tally, struct counter *counter)
{
    if (!counter->changed)
        *ARRAY_PUSH(tally->changed, tally->changed_count) = counter;
    counter->changed = true;
}

void tally_add(struct tally *tally, struct slice key, int64_t amount, uint64_t expires)
{
    struct counter *counter = find_or_add(tally, key, expires);

    counter->own += amount;
    counter->sum += amount;
    mark_changed(tally, counter);
}

int64_t tally_sum(const struct tally *tally, struct slice key)
{
    const struct counter *counter = hashmap_get(&tally->counters, key);

    return counter ? counter->sum : 0;
}

void tally_each(const struct tally *tally, struct slice prefix,
                void (*visit)(void *context, struct slice key, int64_t sum), void *context)
{
    struct hashmap_walk walk = {0};
    uint64_t now = clock_realtime();

    for (struct hashmap_entry *entry; (entry = hashmap_next(&tally->counters, &walk));) {
        const struct counter *counter = entry->value;
        struct slice key = {counter->key, counter->key_len};

        if (slice_starts_with(key, prefix) && !has_expired(counter, now))
            visit(context, key, counter->sum);
    }
}

void tally_forget_expired(struct tally *tally, uint64_t now)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&tally->counters, &walk));) {
        struct counter *counter = entry->value;

        if (!counter->changed && has_expired(counter, now))
            counter_free(
                hashmap_remove(&tally->counters, (struct slice){counter->key, counter->key_len}));
    }
}

void tally_release(struct tally *tally)
{
    hashmap_clear(&tally->counters, counter_free);
    free(tally->changed);
}

void tally_take_changes(struct tally *tally, struct buffer *packed)
{
    for (size_t i = 0; i < tally->changed_count; i++) {
        struct counter *counter = tally->changed[i];

        counter->changed = false;
        values_encode(packed, VALUES(text_value((struct slice){counter->key, counter->key_len}),
                                     int_value(counter->own),
                                     counter->expires ? int_value(counter->expires) : NO_VALUE));
    }
    free(TAKE_PTR(tally->changed));
    tally->changed_count = 0;
}

void tally_retry(struct tally *tally, struct slice packed)
{
    struct cursor cursor = cursor_of(packed);

    for (struct value fields[NODE]; values_decode(&cursor, fields, NODE);) {
        struct counter *counter = hashmap_get(&tally->counters, fields[KEY_TEXT].bytes);

        if (counter)
            mark_changed(tally, counter);
    }
}

static void set_share(struct counter *counter, int64_t node, int64_t amount)
{
    size_t i = 0;

    while (i < counter->other_count && counter->others[i].node != node)
        i++;
    if (i == counter->other_count)
        ARRAY_PUSH(counter->others, counter->other_count)->node = node;
    counter->sum += amount - counter->others[i].amount;
    counter->others[i].amount = amount;
}

void tally_merge(struct tally *tally, struct slice packed, int64_t own_node)
{
    struct cursor cursor = cursor_of(packed);

    for (struct value fields[FIELD_COUNT]; values_decode(&cursor, fields, FIELD_COUNT);) {
        struct counter *counter =
            find_or_add(tally, fields[KEY_TEXT].bytes, fields[EXPIRES].number);

        if (fields[NODE].number == own_node) {
            counter->own += fields[AMOUNT].number;
            counter->sum += fields[AMOUNT].number;
        } else {
            set_share(counter, fields[NODE].number, fields[AMOUNT].number);
        }
    }
}

void tally_write(struct db *db, int64_t node, struct slice packed)
{
    struct cursor cursor = cursor_of(packed);
    struct value fields[FIELD_COUNT] = {[NODE] = int_value(node)};

    db_run(db, "UPDATE node SET revision = revision + 1 WHERE id = $1", VALUES(fields[NODE]));
    while (values_decode(&cursor, fields, NODE))
        db_run(db,
               "INSERT INTO counter VALUES ($4, $1, $2, $3,"
               " (SELECT revision FROM node WHERE id = $4))"
               " ON CONFLICT (node, key) DO UPDATE SET amount = excluded.amount,"
               " expires = excluded.expires, revision = excluded.revision",
               fields, FIELD_COUNT);
}

void tally_read(struct db *db, int64_t node, int64_t after_revision, uint64_t now,
                struct buffer *packed)
{
    db_select(db,
              "SELECT key, amount, expires, node FROM counter WHERE node = $1 AND revision > $2"
              " AND (expires IS NULL OR expires > $3)",
              VALUES(int_value(node), int_value(after_revision), int_value(now)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(packed, row, FIELD_COUNT);
}

void tally_purge(struct db *db, int64_t node, uint64_t now)
{
    db_run(db, "DELETE FROM counter WHERE node = $1 AND expires < $2",
           VALUES(int_value(node), int_value(now)));
}
