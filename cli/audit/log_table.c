#include "cli/audit/log_table.h"

#include "common/base/clock.h"
#include "common/net/address.h"
#include "common/wire/want.h"

#define SECONDS_LEN ((int)sizeof("12:00:00") - 1)
#define DATE_LEN ((int)sizeof("2026-01-31") - 1)

/* One row's cells. */
struct line {
    const char *who, *kind;
    enum style style;
    struct buffer what, result;
};

/* Starts the next word of a cell. */
static struct buffer *spaced(struct buffer *cell)
{
    if (buffer_len(cell))
        buffer_append(cell, SLICE(" "));
    return cell;
}

static void add_text(struct buffer *cell, const json_t *row, const char *name)
{
    if (json_text_at(row, name))
        buffer_printf(spaced(cell), "%s", json_text_at(row, name));
}

static void add_place(struct buffer *cell, const json_t *row, const char *name)
{
    if (json_text_at(row, name) && json_number_at(row, "port"))
        buffer_printf(spaced(cell), "%s",
                      host_port_format(json_text_at(row, name), json_number_at(row, "port")).text);
    else
        add_text(cell, row, name);
}

static void add_process(struct buffer *cell, const json_t *row)
{
    if (json_text_at(row, "comm"))
        buffer_printf(spaced(cell), "%s[%lld]", json_text_at(row, "comm"),
                      json_number_at(row, "pid"));
}

static void describe_outcome(struct buffer *cell, const json_t *row)
{
    if (json_number_at(row, "status"))
        buffer_printf(spaced(cell), "%lld", json_number_at(row, "status"));
    add_text(cell, row, "reason");
    if (json_is_integer(json_object_get(row, "duration_us")))
        buffer_printf(spaced(cell), "in %s",
                      clock_format_duration(json_number_at(row, "duration_us")).text);
    if (json_is_integer(json_object_get(row, "input_tokens")))
        buffer_printf(cell, ", %lld+%lld tokens", json_number_at(row, "input_tokens"),
                      json_number_at(row, "output_tokens"));
    if (json_number_at(row, "cache_read_tokens"))
        buffer_printf(cell, ", %lld from the cache", json_number_at(row, "cache_read_tokens"));
}

static void describe_request(struct line *line, const json_t *row)
{
    const char *path = json_text_at(row, "path") ?: "";

    line->kind = json_text_at(row, "verdict");
    line->style = !line->kind || !strcmp(line->kind, "deny") ? STYLE_BAD
                  : !strcmp(line->kind, "allow")             ? STYLE_GOOD
                                                             : STYLE_WARN;
    if (!strcmp(path, "connect")) {
        buffer_append(&line->what, json_text_at(row, "fetched_by") ? SLICE("FETCH")
                                   : flag_at(row, "lookup")        ? SLICE("LOOKUP")
                                                                   : SLICE("CONNECT"));
        add_place(&line->what, row, "host");
        if (json_text_at(row, "fetched_by"))
            buffer_printf(&line->what, " by %s", text_at(row, "fetched_by"));
    } else {
        add_text(&line->what, row, "method");
        add_text(&line->what, row, json_text_at(row, "provider") ? "provider" : "path");
        add_text(&line->what, row, "target");
        for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++)
            add_text(&line->what, row, want_field(kind));
    }
    describe_outcome(&line->result, row);
    add_process(&line->result, row);
}

static void describe_drop(struct line *line, const json_t *row)
{
    line->kind = "drop";
    line->style = STYLE_BAD;
    add_text(&line->what, row, "protocol");
    add_place(&line->what, row, "address");
    add_text(&line->result, row, "layer");
    add_process(&line->result, row);
}

static void describe_tamper(struct line *line, const json_t *row)
{
    line->kind = "tamper";
    line->style = STYLE_BAD;
    add_text(&line->what, row, "change");
    add_text(&line->result, row, "layer");
    buffer_printf(spaced(&line->result), "%s",
                  json_is_true(json_object_get(row, "repaired")) ? "repaired" : "NOT repaired");
}

static void describe_admin(struct line *line, const json_t *row)
{
    line->who = json_text_at(row, "actor");
    line->kind = "admin";
    line->style = STYLE_BOLD;
    add_text(&line->what, row, "action");
    add_text(&line->what, row, "subject");
}

static void describe_run(struct line *line, const json_t *row)
{
    line->kind = text_at(row, "event") + strlen("run.");
    line->style = strcmp(line->kind, "disarmed") == 0 ? STYLE_WARN : STYLE_BOLD;
    add_text(&line->what, row, "sandbox");
    if (strcmp(line->kind, "started") == 0) {
        add_text(&line->what, row, "program");
        buffer_printf(&line->result, "by %s in %s", text_at(row, "user"), text_at(row, "workdir"));
    }
    add_text(&line->what, row, "path");
    add_text(&line->result, row, "what");
    if (json_is_integer(json_object_get(row, "exit")))
        buffer_printf(&line->result, "exit %lld", json_number_at(row, "exit"));
    if (json_text_at(row, "why"))
        buffer_printf(&line->result, "%s%s", buffer_len(&line->result) ? ", " : "",
                      text_at(row, "why"));
    if (json_text_at(row, "kept"))
        buffer_printf(spaced(&line->result), "(kept as %s)", text_at(row, "kept"));
    for (size_t i = 0; i < json_array_size(json_object_get(row, "limits")); i++)
        buffer_printf(spaced(&line->result), "(hit the %s limit)",
                      text_at(json_array_get(json_object_get(row, "limits"), i), "limit"));
}

static void describe_container_limit(struct line *line, const json_t *row)
{
    line->kind = "limit";
    line->style = STYLE_WARN;
    buffer_append(&line->what, SLICE("container"));
    add_text(&line->what, row, "container");
    buffer_printf(&line->result, "hit the %s limit", text_at(row, "limit"));
}

static void describe_ending(struct line *line, const json_t *row)
{
    describe_request(line, row);
    line->kind = "done";
    line->style = STYLE_DIM;
}

static void describe_trim(struct line *line, const json_t *row)
{
    line->kind = "trimmed";
    line->style = STYLE_WARN;
    buffer_printf(&line->what, "%lld rows", json_number_at(row, "rows"));
    add_text(&line->what, row, "of_event");
    buffer_printf(&line->result, "removed for audit.%s", text_at(row, "limit"));
}

static void describe(struct line *line, const json_t *row)
{
    static const struct {
        const char *event;
        void (*describe)(struct line *line, const json_t *row);
    } events[] = {
        {"activity.logged", describe_request}, {"kernel.drop", describe_drop},
        {"kernel.tamper", describe_tamper},    {"admin.action", describe_admin},
        {"run.started", describe_run},         {"run.ended", describe_run},
        {"run.disarmed", describe_run},        {"container.limit", describe_container_limit},
        {"activity.ended", describe_ending},   {"log.trimmed", describe_trim},
    };
    const char *event = json_text_at(row, "event") ?: "";

    *line = (struct line){.who = json_text_at(row, "operator"), .kind = event};
    for (size_t i = 0; i < ARRAY_LEN(events); i++)
        if (!strcmp(event, events[i].event))
            events[i].describe(line, row);
    if (json_is_true(json_object_get(row, "folded")))
        buffer_printf(spaced(&line->what), "(various)");
    if (json_number_at(row, "count") > 1)
        buffer_printf(spaced(&line->result), "(%lld times)", json_number_at(row, "count"));
}

struct table *log_table_new(bool with_node)
{
    if (with_node)
        return table_new("NODE", "SEQ", "TIME (UTC)", "WHO", "KIND", "WHAT", "RESULT", NULL);
    return table_new("SEQ", "TIME (UTC)", "WHO", "KIND", "WHAT", "RESULT", NULL);
}

/* One long target would otherwise widen its column for every row. --json has it whole. */
static void add_shortened(struct table *table, struct buffer *cell)
{
    enum { LONGEST = 72, CONTINUATION_MASK = 0xc0, CONTINUATION = 0x80 };
    const char *text = buffer_string(cell);
    int len = buffer_len(cell) > LONGEST ? LONGEST - 3 : (int)buffer_len(cell);

    while (len && (text[len] & CONTINUATION_MASK) == CONTINUATION)
        len--;
    table_cell(table, STYLE_PLAIN, "%.*s%s", len, text, text[len] ? "..." : "");
}

void log_table_add(struct table *table, const json_t *row, bool with_node)
{
    struct slice time = slice_of(json_text_at(row, "time"));
    struct line line;

    describe(&line, row);
    if (with_node)
        table_cell(table, STYLE_PLAIN, "%s", json_text_at(row, "node") ?: "-");
    table_cell(table, STYLE_DIM, "%lld", json_number_at(row, "seq"));
    table_cell(table, STYLE_DIM, "%.*s %.*s", SLICE_ARG(slice_head(time, DATE_LEN)),
               SLICE_ARG(slice_head(slice_skip(time, DATE_LEN + 1), SECONDS_LEN)));
    table_cell(table, STYLE_PLAIN, "%s", line.who ?: "-");
    table_cell(table, line.style, "%s", line.kind ?: "-");
    add_shortened(table, &line.what);
    table_cell(table, STYLE_PLAIN, "%s", buffer_string(&line.result));
    buffer_release(&line.what);
    buffer_release(&line.result);
}
