/* The tables, and the steps that bring a database of any earlier version up to them. */
#pragma once

#include "governor/store/db.h"

/* Step N turns version N into version N + 1, and is a NULL-ended list of statements. A released
 * step never changes. In a statement, BYTES is the type for binary values, SEQ that of `seq`, and
 * KEYED_BY_SEQ the primary key of a table with `node` and `seq`. */
struct schema {
    const char *const *const *steps;
    size_t version;
};

extern const struct schema current_schema;

/* In a transaction of its own. A newer database is refused with -EPROTONOSUPPORT. */
int schema_migrate(struct db *db, const struct schema *schema, struct error *error);

/* Fails the open transaction if `found` is newer than `schema`. */
void schema_check(struct db *db, const struct schema *schema, int64_t found);
