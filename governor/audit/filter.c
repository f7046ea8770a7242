#include "governor/audit/filter.h"

#include "governor/audit/row.h"

static bool is_verdict(const char *text)
{
    return !strcmp(text, "allow") || !strcmp(text, "deny") || !strcmp(text, "synthetic");
}

/* What a person sees of a row, with its host and port as one word. */
#define SEARCHED_TEXT                                                                              \
    "lower(coalesce(host, '') || ':' || coalesce(CAST(port AS TEXT), '') || ' ' ||"                \
    " coalesce(provider, '') || ' ' || coalesce(method, '') || ' ' || coalesce(target, '') ||"     \
    " ' ' || coalesce(operator, '') || ' ' || coalesce(sandbox, '') || ' ' ||"                     \
    " coalesce(o.reason, a.reason, '') || ' ' || coalesce(CAST(status AS TEXT), '') || ' ' ||"     \
    " coalesce(layer, '') || ' ' || coalesce(detail, '') || ' ' || coalesce(more, ''))"

static bool take_word(struct slice *text, struct slice *word)
{
    for (*word = SLICE(""); !word->len && text->len;)
        slice_cut(*text, ' ', word, text);
    return word->len;
}

static size_t count_words(struct slice text)
{
    size_t count = 0;

    for (struct slice word; take_word(&text, &word);)
        count++;
    return count;
}

int filter_read(struct filter *filter, struct rpc_call *call)
{
    json_int_t since = 0, until = 0;
    int status = rpc_unpack(
        call, "{s?I, s?I, s?s, s?s, s?s, s?s, s?s, s?s, s?s, s?s, s?s, s?s, s?s}", "since", &since,
        "until", &until, "event", &filter->event, "operator", &filter->operator_name, "sandbox",
        &filter->sandbox, "verdict", &filter->verdict, "reason", &filter->reason, "provider",
        &filter->provider, "node", &filter->node, "host", &filter->host, "among", &filter->among,
        "search", &filter->search, "concerning", &filter->concerning);

    if (status < 0)
        return status;
    if (since < 0 || until < 0)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "`since` and `until` are microseconds from 1970.");
    if (filter->verdict && !is_verdict(filter->verdict))
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "A verdict is allow, deny or synthetic.");
    if (count_words(slice_of(filter->search)) > SEARCH_WORDS_MAX)
        return error_set_code(&call->error, EINVAL, "bad_params", "Search for at most %d words.",
                              SEARCH_WORDS_MAX);
    filter->since = since;
    filter->until = until;
    return 0;
}

bool filter_is_indexed(const struct filter *filter)
{
    return filter->since || filter->until || filter->event || filter->operator_name ||
           filter->sandbox || filter->verdict || filter->host || filter->among ||
           filter->concerning;
}

void auto_statement_release(struct statement *statement)
{
    buffer_release(&statement->sql);
    for (size_t i = 0; i < statement->pattern_count; i++)
        buffer_release(&statement->patterns[i]);
}

void statement_start(struct statement *statement, const char *sql, int64_t node, int64_t after,
                     int64_t upto)
{
    *statement = (struct statement){
        .params = {int_value(node), int_value(after), int_value(upto)},
        .count = 3,
    };
    buffer_append(&statement->sql, slice_of(sql));
}

void statement_add(struct statement *statement, const char *sql, struct value value)
{
    struct slice before, after;

    slice_cut(slice_of(sql), '?', &before, &after);
    statement->params[statement->count++] = value;
    buffer_printf(&statement->sql, "%.*s$%zu%.*s", SLICE_ARG(before), statement->count,
                  SLICE_ARG(after));
}

void statement_select(struct statement *statement, struct db *db)
{
    db_select(db, buffer_string(&statement->sql), statement->params, statement->count);
}

static void add_text(struct statement *statement, const char *sql, const char *text)
{
    if (text)
        statement_add(statement, sql, string_value(text));
}

static void add_time(struct statement *statement, const char *sql, int64_t time)
{
    if (time)
        statement_add(statement, sql, int_value(time));
}

/* For LIKE, in which only a * of `text` stands for more than itself. */
static const char *make_pattern(struct statement *statement, const char *before, struct slice text,
                                const char *after)
{
    struct buffer *pattern = &statement->patterns[statement->pattern_count++];

    buffer_append(pattern, slice_of(before));
    for (const char *at = text.ptr; at < text.ptr + text.len; at++)
        buffer_printf(pattern, "%s%c", strchr("%_!", *at) ? "!" : "", *at == '*' ? '%' : *at);
    buffer_append(pattern, slice_of(after));
    return buffer_string(pattern);
}

static void add_host(struct statement *statement, const char *host)
{
    if (host && strchr(host, '*'))
        add_text(statement, " AND host LIKE ? ESCAPE '!'",
                 make_pattern(statement, "", slice_of(host), ""));
    else
        add_text(statement, " AND host = ?", host);
}

static void add_common(const struct filter *filter, struct statement *statement)
{
    add_text(statement, " AND event = ?", filter->event);
    add_text(statement, " AND operator = ?", filter->operator_name);
    add_text(statement, " AND sandbox = ?", filter->sandbox);
    add_host(statement, filter->host);
    if (filter->among) { /* The one search in text that both databases have, without wildcards. */
        add_text(statement, " AND replace(?, ',' || operator || ',', '')", filter->among);
        add_text(statement, " <> ?", filter->among);
    }
}

void filter_rows(const struct filter *filter, struct statement *statement)
{
    add_time(statement, " AND time >= ?", filter->since);
    add_time(statement, " AND time < ?", filter->until);
    add_common(filter, statement);
    if (filter->concerning) {
        add_text(statement, " AND (operator = ?", filter->concerning);
        add_text(statement, " OR event = '" EVENT_ADMIN "' AND detail LIKE ? ESCAPE '!')",
                 make_pattern(statement, "%\"concerns\":\"", slice_of(filter->concerning), "\"%"));
    }
    for (struct slice word, rest = slice_of(filter->search); take_word(&rest, &word);)
        add_text(statement, " AND " SEARCHED_TEXT " LIKE lower(?) ESCAPE '!'",
                 make_pattern(statement, "%", word, "%"));
    add_text(statement, " AND provider = ?", filter->provider);
    add_text(statement, " AND coalesce(o.reason, a.reason) = ?", filter->reason);
    add_text(statement, " AND CASE WHEN denied = 1 THEN 'deny' ELSE verdict END = ?",
             filter->verdict);
}

void filter_summaries(const struct filter *filter, struct statement *statement)
{
    add_time(statement, " AND last_time >= ?", filter->since);
    add_time(statement, " AND first_time < ?", filter->until);
    add_common(filter, statement);
    add_text(statement, " AND (operator = ? OR event = '" EVENT_ADMIN "')", filter->concerning);
    add_text(statement, " AND verdict = ?", filter->verdict);
}
