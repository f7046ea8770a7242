#include "governor/audit/removal.h"

/* More than a user's cursor lags behind. */
#define ENDINGS_KEPT "512"

void removal_delete(struct db *db, int64_t node, int64_t first, int64_t last)
{
    const struct value range[] = {int_value(node), int_value(first), int_value(last)};

    db_run(db, "DELETE FROM audit WHERE node = $1 AND seq >= $2 AND seq <= $3", range, 3);
    db_run(db, "DELETE FROM outcome WHERE node = $1 AND seq >= $2 AND seq <= $3", range, 3);
    db_run(db, "DELETE FROM gap WHERE node = $1 AND seq >= $2 AND seq <= $3", range, 3);
}

void removal_note(struct db *db, int64_t node, struct slice owner, int64_t last)
{
    db_run(db,
           "INSERT INTO trimmed VALUES ($1, $2, $3) ON CONFLICT (node, operator)"
           " DO UPDATE SET upto = excluded.upto WHERE trimmed.upto < excluded.upto",
           VALUES(int_value(node), text_value(owner), int_value(last)));
}

void removal_forget_endings(struct db *db, int64_t node, int64_t last)
{
    db_run(db,
           "DELETE FROM ended WHERE node = $1 AND seq < (SELECT seq FROM ended WHERE node = $1 AND"
           " (head >= $2 OR seq > (SELECT seq FROM ended WHERE node = $1 ORDER BY seq DESC LIMIT "
           "1) - " ENDINGS_KEPT ") ORDER BY seq LIMIT 1)",
           VALUES(int_value(node), int_value(last)));
}
