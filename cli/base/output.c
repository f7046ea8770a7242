#include "cli/base/output.h"

#include <stdarg.h>

#include "common/base/memory.h"

#define COLUMN_GAP 2

struct cell {
    char *text;
    enum style style;
};

struct table {
    struct cell *cells;
    size_t cell_count;
    size_t *widths;
    size_t column_count;
};

const char *style_on(FILE *stream, enum style style)
{
    static const char *const escapes[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_GOOD] = "\033[32m", [STYLE_BAD] = "\033[31m",
        [STYLE_WARN] = "\033[33m", [STYLE_DIM] = "\033[2m",   [STYLE_BOLD] = "\033[1m",
    };
    const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");

    if ((refused && *refused) || (terminal && strcmp(terminal, "dumb") == 0) ||
        !isatty(fileno(stream)))
        return "";
    return escapes[style];
}

void print_json(const json_t *value)
{
    /* As ASCII, so that no control or directional character reaches a terminal. */
    json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
}

const char *text_at(const json_t *object, const char *key)
{
    return json_text_at(object, key) ?: "";
}

bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

void progress_show(const char *format, ...)
{
    va_list args;

    if (!isatty(STDERR_FILENO))
        return;
    progress_clear();
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\r', stderr);
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
}

struct table *table_new(const char *heading, ...)
{
    struct table *table = NEW(struct table);
    va_list args;

    va_start(args, heading);
    for (; heading; heading = va_arg(args, const char *)) {
        *ARRAY_PUSH(table->widths, table->column_count) = 0;
        table_cell(table, STYLE_BOLD, "%s", heading);
    }
    va_end(args);
    return table;
}

void table_cell(struct table *table, enum style style, const char *format, ...)
{
    AUTO(buffer_release) struct buffer escaped = {0};
    va_list args;

    va_start(args, format);
    AUTO(free) char *text = xvasprintf(format, args);
    va_end(args);

    text_escape(&escaped, slice_of(text));
    *ARRAY_PUSH(table->cells, table->cell_count) =
        (struct cell){xstrdup(buffer_string(&escaped)), style};
}

static size_t character_count(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void forget_rows(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i].text);
    free(TAKE_PTR(table->cells));
    table->cell_count = 0;
}

static void widen_columns(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t width = character_count(table->cells[i].text);

        if (width > table->widths[i % table->column_count])
            table->widths[i % table->column_count] = width;
    }
}

void table_print(struct table *table, FILE *stream)
{
    bool coloured = *style_on(stream, STYLE_PLAIN);
    size_t padding = 0; /* Written only in front of text, so that no line ends in spaces. */

    widen_columns(table);
    for (size_t i = 0; i < table->cell_count; i++) {
        const struct cell *cell = &table->cells[i];
        size_t column = i % table->column_count;
        bool styled = coloured && cell->style != STYLE_PLAIN;

        if (*cell->text) {
            fprintf(stream, "%*s%s%s%s", (int)padding, "",
                    styled ? style_on(stream, cell->style) : "", cell->text,
                    styled ? style_on(stream, STYLE_PLAIN) : "");
            padding = 0;
        }
        padding += table->widths[column] - character_count(cell->text) + COLUMN_GAP;
        if (column + 1 == table->column_count || i + 1 == table->cell_count) {
            fputc('\n', stream);
            padding = 0;
        }
    }
    forget_rows(table);
}

void table_free(struct table *table)
{
    if (!table)
        return;
    forget_rows(table);
    free(table->widths);
    free(table);
}
