#include "governor/audit/thinning.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/removal.h"
#include "governor/audit/row.h"

/* The gap that is being made. Its `closes` holds whole seqs until it is sealed. */
struct draft {
    struct chain_link before, last;
    struct buffer closes;
};

struct pass {
    struct thinning *thinning;
    struct census *census;
    const struct checkpoint *chain;
    struct signer *signer;

    struct chain_link at;
    int64_t first;
    bool kept[BLOCK_ROWS]; /* From `first` on. */
    struct draft *drafts;
    size_t draft_count;
};

/* Takes what lies between `before` and `pass->at` into a gap. */
static void take(struct pass *pass, struct chain_link before, struct slice closes)
{
    struct draft *draft = pass->draft_count ? &pass->drafts[pass->draft_count - 1] : NULL;

    if (!draft || draft->last.seq != before.seq) {
        draft = ARRAY_PUSH(pass->drafts, pass->draft_count);
        draft->before = before;
    }
    draft->last = pass->at;
    for (struct cursor list = cursor_of(closes); list.rest.len >= CLOSES_ENTRY_LEN;)
        buffer_append_uint(&draft->closes, pass->at.seq - cursor_uint(&list, CLOSES_ENTRY_LEN),
                           OPEN_ENTRY_LEN);
}

static void take_gaps(struct pass *pass, struct gaps *gaps)
{
    struct chain_link before = pass->at;

    for (const struct gap *gap; (gap = gaps_cross(gaps, pass->signer, &pass->at));
         before = pass->at)
        take(pass, before, buffer_slice(&gap->closes));
}

static void note_loss(struct thinning *thinning, struct slice owner, int64_t seq)
{
    int64_t *last = hashmap_get(&thinning->losses, owner);

    if (!last)
        hashmap_put(&thinning->losses, owner, last = NEW(int64_t));
    *last = seq;
}

static void examine(struct pass *pass, const struct value *row)
{
    struct slice owner = row[row[ROW_OPERATOR].type ? ROW_OPERATOR : ROW_EVENT].bytes;
    struct holding *holding = hashmap_get(&pass->census->holdings, owner);
    struct chain_link before = pass->at;
    int64_t seq = row[STORED_SEQ].number;

    pass->at = (struct chain_link){seq, mac_of(row[STORED_MAC])};
    if (!owner.len || !holding || holding->rows_to_go <= 0 || seq != before.seq + 1 ||
        (seq > pass->chain->restart.seq && !(stored_row_follows(pass->signer, before, row) &&
                                             stored_outcome_is_intact(pass->signer, row)))) {
        pass->kept[seq - pass->first] = true;
        return;
    }
    holding->rows_to_go--;
    note_loss(pass->thinning, owner, seq);
    take(pass, before, row[STORED_CLOSES].bytes);
}

static bool is_left(const struct pass *pass, struct db *db, int64_t node, int64_t seq)
{
    if (seq >= pass->first)
        return seq - pass->first < BLOCK_ROWS && pass->kept[seq - pass->first];
    return db_number(db, "SELECT seq FROM audit WHERE node = $1 AND seq = $2",
                     VALUES(int_value(node), int_value(seq)));
}

static void seal(struct pass *pass, struct db *db, int64_t node, const struct draft *draft)
{
    struct gap *gap = ARRAY_PUSH(pass->thinning->made.at, pass->thinning->made.count);

    gap->first = draft->before.seq + 1;
    gap->last = draft->last;
    for (struct cursor list = cursor_of(buffer_slice(&draft->closes)); list.rest.len;) {
        struct slice entry = slice_head(list.rest, OPEN_ENTRY_LEN);

        if (is_left(pass, db, node, (int64_t)cursor_uint(&list, OPEN_ENTRY_LEN)))
            closes_append(&gap->closes, entry, gap->last.seq);
    }
    gap->mac =
        sign_gap(pass->signer, draft->before, gap->last, blob_value(buffer_slice(&gap->closes)));
}

/* The seq below which no owner has a row to lose. */
static int64_t first_to_go(const struct census *census)
{
    struct hashmap_walk walk = {0};
    int64_t first = INT64_MAX;

    for (struct hashmap_entry *entry; (entry = hashmap_next(&census->holdings, &walk));) {
        const struct holding *holding = entry->value;

        first = holding->rows_to_go > 0 ? MIN(first, holding->first_seq) : first;
    }
    return first;
}

static void pass_over(struct pass *pass, struct db *db, int64_t node, int64_t upto)
{
    AUTO(gaps_release) struct gaps gaps = {0};

    /* From the start of a gap just before, so that the two become one. */
    int64_t after = db_number(db, "SELECT first_seq FROM gap WHERE node = $1 AND seq = $2",
                              VALUES(int_value(node), int_value(pass->first - 1)))
                        ?: pass->first;

    pass->at = link_at(db, node, pass->chain, after - 1);
    gaps_read(db, node, pass->first - 2, upto, &gaps);
    db_select(db, SELECT_STORED(db, " ORDER BY a.seq"),
              VALUES(int_value(node), int_value(pass->first - 1), int_value(upto)));
    take_gaps(pass, &gaps);
    for (const struct value *row; (row = db_next(db)); take_gaps(pass, &gaps))
        examine(pass, row);
}

bool thinning_plan(struct thinning *thinning, struct census *census, struct db *db, int64_t node,
                   const struct checkpoint *chain, struct signer *signer)
{
    AUTO(free) struct pass *pass = NEW(struct pass);
    int64_t first = first_row_above(db, node, MAX(thinning->after, first_to_go(census) - 1));

    thinning_release(thinning);
    if (!first || first > thinning->upto)
        return false;
    *pass = (struct pass){thinning, census, chain, signer, .first = first};
    thinning->block = block_of(first);
    thinning->after = MIN(block_end(first), thinning->upto);
    pass_over(pass, db, node, thinning->after);
    for (size_t i = 0; i < pass->draft_count; i++) {
        if (thinning->losses.count)
            seal(pass, db, node, &pass->drafts[i]);
        buffer_release(&pass->drafts[i].closes);
    }
    free(pass->drafts);
    return true;
}

void thinning_write(const struct thinning *thinning, struct db *db, int64_t node,
                    struct summariser *summariser)
{
    struct hashmap_walk walk = {0};

    for (size_t i = 0; i < thinning->made.count; i++) {
        const struct gap *gap = &thinning->made.at[i];

        removal_delete(db, node, gap->first, gap->last.seq);
        db_run(db, "INSERT INTO gap (" GAP_COLUMNS ", node) VALUES ($1, $2, $3, $4, $5, $6)",
               VALUES(int_value(gap->last.seq), int_value(gap->first), mac_value(&gap->last.mac),
                      blob_value(buffer_slice(&gap->closes)), mac_value(&gap->mac),
                      int_value(node)));
    }
    for (struct hashmap_entry *entry; (entry = hashmap_next(&thinning->losses, &walk));) {
        int64_t last = *(const int64_t *)entry->value;

        removal_note(db, node, (struct slice){entry->key, entry->key_len}, last);
        removal_forget_endings(db, node, last);
    }
    summary_redo(summariser, db, node, thinning->block);
}

void thinning_release(struct thinning *thinning)
{
    auto_gaps_release(&thinning->made);
    hashmap_clear(&thinning->losses, free);
}
