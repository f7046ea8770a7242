#include "governor/audit/gap.h"

#include "common/base/memory.h"

enum { LAST_SEQ, FIRST_SEQ, LAST_MAC, CLOSES, MAC };

void gaps_read(struct db *db, int64_t node, int64_t after, int64_t upto, struct gaps *gaps)
{
    db_select(db,
              "SELECT " GAP_COLUMNS " FROM gap WHERE node = $1 AND seq > $2 ORDER BY seq LIMIT $3",
              VALUES(int_value(node), int_value(after), int_value(upto - after)));
    for (const struct value *row; (row = db_next(db)) && row[FIRST_SEQ].number <= upto;) {
        struct gap *gap = ARRAY_PUSH(gaps->at, gaps->count);

        gap->first = row[FIRST_SEQ].number;
        gap->last = (struct chain_link){row[LAST_SEQ].number, mac_of(row[LAST_MAC])};
        gap->mac = mac_of(row[MAC]);
        buffer_append(&gap->closes, row[CLOSES].bytes);
    }
}

const struct gap *gaps_cross(struct gaps *gaps, struct signer *signer, struct chain_link *at)
{
    while (gaps->crossed < gaps->count && gaps->at[gaps->crossed].first <= at->seq + 1) {
        const struct gap *gap = &gaps->at[gaps->crossed++];

        if (gap->first == at->seq + 1 &&
            mac_matches(sign_gap(signer, *at, gap->last, blob_value(buffer_slice(&gap->closes))),
                        mac_value(&gap->mac))) {
            *at = gap->last;
            return gap;
        }
    }
    return NULL;
}

void auto_gaps_release(struct gaps *gaps)
{
    for (size_t i = 0; i < gaps->count; i++)
        buffer_release(&gaps->at[i].closes);
    free(gaps->at);
    *gaps = (struct gaps){0};
}

struct chain_link link_at(struct db *db, int64_t node, const struct checkpoint *chain, int64_t seq)
{
    if (seq <= chain->anchor.seq)
        return chain->anchor;
    db_select(db,
              "SELECT mac FROM audit WHERE node = $1 AND seq = $2"
              " UNION ALL SELECT last_mac FROM gap WHERE node = $1 AND seq = $2",
              VALUES(int_value(node), int_value(seq)));

    const struct value *row = db_next(db);

    return (struct chain_link){seq, mac_of(row ? *row : NO_VALUE)};
}

int64_t gaps_count_rows(struct db *db, int64_t node, int64_t after)
{
    return db_number(
        db, "SELECT CAST(sum(seq - first_seq + 1) AS BIGINT) FROM gap WHERE node = $1 AND seq > $2",
        VALUES(int_value(node), int_value(after)));
}
