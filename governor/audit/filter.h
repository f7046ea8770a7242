/* Which rows a caller wants. */
#pragma once

#include "common/ipc/rpc_server.h"
#include "governor/store/db.h"

#define SEARCH_WORDS_MAX 8

/* What is NULL or 0 matches all. The text belongs to the call. */
struct filter {
    int64_t since, until; /* From `since`, and before `until`. */
    const char *event, *operator_name, *sandbox, *verdict, *reason, *provider, *node;
    const char *host;       /* In it, * stands for any text. */
    const char *search;     /* Words, each of which must stand in the row. */
    const char *concerning; /* An operator's rows, and the changes that concern it. */
    const char *among;      /* The only operators that a user may see, as ",NAME,NAME,". */
};

int filter_read(struct filter *filter, struct rpc_call *call);

/* A statement under construction. */
struct statement {
    struct buffer sql, patterns[2 + SEARCH_WORDS_MAX];
    size_t pattern_count;
    struct value params[DB_MAX_COLUMNS];
    size_t count;
};

void auto_statement_release(struct statement *statement);

/* Starts one with the node as $1, over the seqs above $2 and up to $3. */
void statement_start(struct statement *statement, const char *sql, int64_t node, int64_t after,
                     int64_t upto);

/* Appends `sql`, in which ? stands for the value. */
void statement_add(struct statement *statement, const char *sql, struct value value);
void statement_select(struct statement *statement, struct db *db);

/* Each appends " AND ..." conditions: to SELECT_STORED, or to a query of `summary`. The latter
 * admit every line that may hold a matching row, going by the verdict that the governor gave. */
void filter_rows(const struct filter *filter, struct statement *statement);
void filter_summaries(const struct filter *filter, struct statement *statement);

/* Whether summaries can rule any row out. */
bool filter_is_indexed(const struct filter *filter);
