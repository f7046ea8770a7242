#include "governor/audit/fold.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/row.h"

#define FORGET_AFTER (5 * SECOND)
#define PAUSE_MAX MINUTE
#define LOOKUP_PRICE 4 /* Each costs its sender far less than a connection does. */

/* Rows that differ in nothing but their time and count. */
struct kind {
    unsigned rows_given;
    int64_t count, first_time; /* Of those that wait. */
    uint64_t last_seen;
    uint64_t last_written, pause; /* The next count is due that long after the last. */
    bool coarse, prepaid;
};

static bool pay_for_row(struct folds *folds, const struct value *row, uint64_t now)
{
    AUTO(buffer_release) struct buffer name = {0};

    /* Lookups have a host and no port. A flood of them leaves other refusals their rows. */
    bool is_lookup = value_is(row[ROW_PATH], "connect") && row[ROW_PORT].type == VALUE_NULL;

    values_encode(&name, VALUES(row[ROW_EVENT], row[ROW_OPERATOR], row[ROW_SANDBOX],
                                row[ROW_CGROUP], int_value(is_lookup)));

    struct bucket *bucket = hashmap_get(&folds->senders, buffer_slice(&name));

    if (!bucket)
        hashmap_put(&folds->senders, buffer_slice(&name), bucket = NEW(struct bucket));
    return bucket_take(bucket, folds->allowance,
                       (double)row_units(row) * (is_lookup ? LOOKUP_PRICE : 1), now) == 0;
}

static struct kind *find_kind(struct folds *folds, const struct value *row, bool add)
{
    AUTO(buffer_release) struct buffer key = {0};

    values_encode(&key, row + ROW_EVENT, ROW_FIELDS - ROW_EVENT);

    struct kind *kind = hashmap_get(&folds->kinds, buffer_slice(&key));

    if (!kind && add)
        hashmap_put(&folds->kinds, buffer_slice(&key), kind = NEW(struct kind));
    return kind;
}

static void count_in(struct kind *kind, const struct value *row, uint64_t now)
{
    if (!kind->count)
        kind->first_time = row[ROW_TIME].number;
    kind->count += row_count(row);
    kind->last_seen = now;
}

/* Leaves out all that the sender can vary. */
static void count_coarsely(struct folds *folds, const struct value *row, uint64_t now)
{
    static const enum row_field varied[] = {ROW_TOKEN_ID, ROW_HOST,   ROW_PORT, ROW_PROVIDER,
                                            ROW_METHOD,   ROW_TARGET, ROW_RULE};
    struct value coarse[ROW_FIELDS];

    memcpy(coarse, row, sizeof(coarse));
    for (size_t i = 0; i < ARRAY_LEN(varied); i++)
        coarse[varied[i]] = NO_VALUE;
    coarse[ROW_DETAIL] = string_value("{\"folded\":true}");

    struct kind *kind = find_kind(folds, coarse, true);

    kind->coarse = true;
    count_in(kind, coarse, now);
}

bool folds_offer(struct folds *folds, const struct value *row, uint64_t now)
{
    struct kind *kind = find_kind(folds, row, false);

    if (kind && kind->rows_given >= FOLD_AFTER) {
        count_in(kind, row, now);
        return true;
    }
    if (!pay_for_row(folds, row, now)) {
        count_coarsely(folds, row, now);
        return true;
    }

    /* The agent has counted like drops already, and holds each until it is stored. */
    if (!value_is(row[ROW_EVENT], EVENT_DROP)) {
        kind = kind ?: find_kind(folds, row, true);
        kind->rows_given++;
        kind->last_seen = now;
    }
    return false;
}

void folds_keep(struct folds *folds, const struct value *row, uint64_t now)
{
    struct kind *kind = find_kind(folds, row, false);

    if (!kind && !pay_for_row(folds, row, now)) {
        count_coarsely(folds, row, now);
        return;
    }
    kind = kind ?: find_kind(folds, row, true);
    kind->prepaid = true;
    count_in(kind, row, now);
}

static struct slice key_of(const struct hashmap_entry *entry)
{
    return (struct slice){entry->key, entry->key_len};
}

static void take_row(const struct hashmap_entry *entry, struct value *row)
{
    struct kind *kind = entry->value;
    struct cursor key = cursor_of(key_of(entry));

    row[ROW_TIME] = int_value(kind->first_time);
    row[ROW_COUNT] = int_value(kind->count);
    values_decode(&key, row + ROW_EVENT, ROW_FIELDS - ROW_EVENT);
    kind->count = 0;
}

/* A coarse kind's rows are free, so a sender must not get a new one by keeping briefly quiet. */
static bool is_idle(const struct kind *kind, uint64_t now)
{
    return !kind->count && now - kind->last_seen > (kind->coarse ? PAUSE_MAX : FORGET_AFTER);
}

static void forget_idle(struct folds *folds, uint64_t now)
{
    struct hashmap_walk kinds = {0}, senders = {0};
    struct hashmap_entry *entry;

    while ((entry = hashmap_next(&folds->kinds, &kinds)))
        if (is_idle(entry->value, now))
            free(hashmap_remove(&folds->kinds, key_of(entry)));
    while ((entry = hashmap_next(&folds->senders, &senders)))
        if (bucket_is_full(entry->value, folds->allowance, now))
            free(hashmap_remove(&folds->senders, key_of(entry)));
}

struct flush {
    enum fold_choice choice;
    uint64_t now;
    fold_emit_fn emit;
    void *context;
    struct buffer unpaid; /* Rows that their senders cannot pay for. */
};

static bool is_due(const struct kind *kind, const struct flush *flush)
{
    return kind->count && (flush->choice == FOLDS_ALL || kind->prepaid ||
                           flush->now >= kind->last_written + kind->pause);
}

static void emit_counts(struct folds *folds, bool coarse, struct flush *flush)
{
    struct hashmap_walk walk = {0};
    struct value row[ROW_FIELDS];

    for (struct hashmap_entry *entry; (entry = hashmap_next(&folds->kinds, &walk));) {
        struct kind *kind = entry->value;

        if (kind->coarse != coarse || !is_due(kind, flush))
            continue;
        take_row(entry, row);
        if (coarse || kind->prepaid || pay_for_row(folds, row, flush->now))
            flush->emit(flush->context, row);
        else
            values_encode(&flush->unpaid, row, ROW_FIELDS);
        kind->prepaid = false;
        kind->last_written = flush->now;
        kind->pause = MIN(2 * kind->pause + SECOND, PAUSE_MAX);
    }
}

void folds_flush(struct folds *folds, enum fold_choice choice, uint64_t now, fold_emit_fn emit,
                 void *context)
{
    struct flush flush = {choice, now, emit, context};
    struct value row[ROW_FIELDS];

    emit_counts(folds, false, &flush);
    for (struct cursor rows = cursor_of(buffer_slice(&flush.unpaid));
         values_decode(&rows, row, ROW_FIELDS);)
        count_coarsely(folds, row, now);
    emit_counts(folds, true, &flush);
    forget_idle(folds, now);
    buffer_release(&flush.unpaid);
}

void folds_flush_one(struct folds *folds, fold_emit_fn emit, void *context)
{
    struct hashmap_walk walk = {0};
    struct value row[ROW_FIELDS];

    for (struct hashmap_entry *entry; (entry = hashmap_next(&folds->kinds, &walk));) {
        if (((struct kind *)entry->value)->count) {
            take_row(entry, row);
            emit(context, row);
            return;
        }
    }
}

bool folds_are_empty(const struct folds *folds)
{
    return folds->kinds.count == 0 && folds->senders.count == 0;
}

void folds_release(struct folds *folds)
{
    hashmap_clear(&folds->kinds, free);
    hashmap_clear(&folds->senders, free);
}
