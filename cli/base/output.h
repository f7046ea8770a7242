/* What commands print: aligned tables, JSON, and colour where a terminal shows it. */
#pragma once

#include <stdio.h>

#include "common/base/text.h"

enum style { STYLE_PLAIN, STYLE_GOOD, STYLE_BAD, STYLE_WARN, STYLE_DIM, STYLE_BOLD };

/* The escape that starts a style (STYLE_PLAIN ends one); "" off a terminal or with NO_COLOR. */
const char *style_on(FILE *stream, enum style style);

/* One value on one line of standard output. */
void print_json(const json_t *value);

/* A member of an object, to print: empty if there is none. */
const char *text_at(const json_t *object, const char *key);

/* False if it is absent. */
bool flag_at(const json_t *object, const char *key);

/* A line on standard error, if that is a terminal, which the next output replaces. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);
void progress_clear(void);

struct table;

/* The headings, NULL-ended. */
struct table *table_new(const char *heading, ...) __attribute__((sentinel));

/* Cells fill rows from left to right. Their text is escaped. */
void table_cell(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3);

/* Prints the rows so far and forgets them. Headings come once, and columns never shrink, so a
 * long listing can be printed in parts. */
void table_print(struct table *table, FILE *stream);

void table_free(struct table *table);
DEFINE_AUTO(struct table *, table_free)
