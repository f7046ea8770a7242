#include "cli/runs/summary.h"

#include <fnmatch.h>

#include "cli/base/advice.h"
#include "cli/base/output.h"
#include "cli/runs/remedy.h"
#include "common/base/memory.h"
#include "common/files/path.h"

#define FEW 6 /* Of hosts, refusals or drops, in the closing summary. */
#define FILES_SHOWN 20
#define MIB (1024.0 * 1024)

struct summary {
    FILE *stream;
    const json_t *report;
    const struct summary_context *context;
    bool closing;
    bool has_findings;
};

typedef void print_fn(const struct summary *summary, const json_t *entry);

/* The runtime chose much of this text. */
PRINTF_LIKE(3)
static void put(const struct summary *summary, enum style style, const char *format, ...)
{
    AUTO(buffer_release) struct buffer safe = {0};
    bool styled = style != STYLE_PLAIN;
    va_list args;

    va_start(args, format);
    AUTO(free) char *text = xvasprintf(format, args);
    va_end(args);
    text_escape(&safe, slice_of(text));
    fprintf(summary->stream, "%s%s%s", styled ? style_on(summary->stream, style) : "",
            buffer_string(&safe), styled ? style_on(summary->stream, STYLE_PLAIN) : "");
}

static void end_line(const struct summary *summary)
{
    fputc('\n', summary->stream);
}

static void start_finding(struct summary *summary)
{
    fputs(summary->closing ? "tower: " : "\n", summary->stream);
    summary->has_findings = true;
}

static void print_heading(struct summary *summary, const char *heading)
{
    start_finding(summary);
    fprintf(summary->stream, "%s:\n", heading);
}

static void print_entry(const struct summary *summary, const char *what, const char *why,
                        json_int_t count)
{
    fputs("  ", summary->stream);
    put(summary, STYLE_BOLD, "%s", what);
    fputs("  ", summary->stream);
    put(summary, STYLE_BAD, "%s", why);
    if (count > 1)
        fprintf(summary->stream, " (%lld times)", count);
    end_line(summary);
}

static void print_advice(const struct summary *summary, const char *label, const char *advice)
{
    if (!*advice)
        return;
    put(summary, STYLE_PLAIN, "    %s %s", label, advice);
    end_line(summary);
}

/* Gives the number of entries that were left out. */
static size_t print_list(const struct summary *summary, const json_t *list, size_t few,
                         print_fn *print)
{
    size_t count = json_array_size(list), shown = summary->closing && count > few ? few : count;

    for (size_t i = 0; i < shown; i++)
        print(summary, json_array_get(list, i));
    return count - shown;
}

static void print_left_out(const struct summary *summary, size_t count)
{
    const struct summary_context *context = summary->context;
    AUTO(buffer_release) struct buffer command = {0};

    if (count == 0)
        return;
    ADVISE(&command, context->layout, context->config, NEEDS_NOTHING, "show", context->sandbox);
    fprintf(summary->stream, "  and %zu more\n", count);
    print_advice(summary, "see:", buffer_string(&command));
}

static void print_refusal(const struct summary *summary, const json_t *refusal)
{
    const char *provider = text_at(refusal, "provider"), *host = text_at(refusal, "host");
    AUTO(buffer_release) struct buffer what = {0}, remedy = {0};

    if (*provider)
        buffer_printf(&what, "provider %s", provider);
    else if (*host)
        buffer_printf(&what, "%s", host_port_format(host, json_number_at(refusal, "port")).text);
    else
        buffer_printf(&what,
                      strcmp(text_at(refusal, "path"), "connect") ? "the gateway" : "other hosts");
    if (flag_at(refusal, "lookup"))
        buffer_printf(&what, ", a lookup");
    if (*text_at(refusal, "target"))
        buffer_printf(&what, ", %s %.80s", text_at(refusal, "method"), text_at(refusal, "target"));
    if (*text_at(refusal, text_at(refusal, "refused")))
        buffer_printf(&what, ", %.80s", text_at(refusal, text_at(refusal, "refused")));
    if (*text_at(refusal, "fetched_by"))
        buffer_printf(&what, ", for provider %s to fetch from", text_at(refusal, "fetched_by"));
    print_entry(summary, buffer_string(&what), text_at(refusal, "reason"),
                json_number_at(refusal, "count"));
    remedy_for_refusal(&remedy, summary->context, refusal);
    print_advice(summary, "fix:", buffer_string(&remedy));
}

static void print_drop(const struct summary *summary, const json_t *drop)
{
    const char *protocol = text_at(drop, "protocol"), *address = text_at(drop, "address");
    AUTO(buffer_release) struct buffer what = {0}, remedy = {0};

    buffer_printf(&what, "%s", *protocol ? protocol : "other traffic");
    if (*address)
        buffer_printf(&what, " to %s",
                      host_port_format(address, json_number_at(drop, "port")).text);
    if (*text_at(drop, "comm"))
        buffer_printf(&what, " from %s", text_at(drop, "comm"));
    print_entry(summary, buffer_string(&what), "dropped by the kernel",
                json_number_at(drop, "count"));
    remedy_for_drop(&remedy, summary->context, drop);
    print_advice(summary, "fix:", buffer_string(&remedy));
}

/* A refused call to a provider counts, even on a host that the program also tries unasked. */
static bool was_unasked(const json_t *refusal, const json_t *patterns)
{
    for (size_t i = 0; !*text_at(refusal, "provider") && i < json_array_size(patterns); i++)
        if (fnmatch(json_string_value(json_array_get(patterns, i)), text_at(refusal, "host"),
                    FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static void print_refused(struct summary *summary)
{
    const json_t *drops = json_object_get(summary->report, "drops");
    AUTO(json_decref) json_t *refusals = json_array();
    bool has_lookup = false;
    json_t *refusal;
    size_t i;

    json_array_foreach(json_object_get(summary->report, "refusals"), i, refusal) {
        if (was_unasked(refusal, json_object_get(summary->report, "unasked")))
            continue;
        json_array_append(refusals, refusal);
        has_lookup |= flag_at(refusal, "lookup") &&
                      strcmp(text_at(refusal, "reason"), "host_not_allowed") == 0;
    }
    if (json_array_size(refusals) + json_array_size(drops) == 0)
        return;

    print_heading(summary, "refused during this run");
    size_t left_out = print_list(summary, refusals, FEW, print_refusal);
    left_out += print_list(summary, drops, FEW, print_drop);
    if (has_lookup)
        print_advice(summary, "note:",
                     "a lookup names no port. For another than 443 write HOST:PORT, and for a "
                     "protocol other than TLS or HTTP add --no-tls");
    print_left_out(summary, left_out);
}

static void print_limit(const struct summary *summary, const json_t *hit)
{
    static const struct {
        const char *name, *setting, *effect;
        bool in_bytes;
    } limits[] = {
        {"memory", "memory", "a process was killed", true},
        {"tmp", "memory", "a folder in memory, which gets a quarter of it, was full", true},
        {"processes", "processes", "a process could not be started"},
        {"cpus", "cpus", "the run was slowed down"},
    };
    double value = json_number_value(json_object_get(hit, "value"));

    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        AUTO(buffer_release) struct buffer what = {0}, remedy = {0};

        if (strcmp(text_at(hit, "limit"), limits[i].name) != 0)
            continue;
        buffer_printf(&what, limits[i].in_bytes ? "%s (%.0f MiB)" : "%s (%.10g)", limits[i].name,
                      limits[i].in_bytes ? value / MIB : value);
        print_entry(summary, buffer_string(&what), limits[i].effect, 1);
        remedy_for_limit(&remedy, summary->context, limits[i].setting);
        print_advice(summary, "fix:", buffer_string(&remedy));
    }
}

static void print_disarmed_file(const struct summary *summary, const json_t *file)
{
    AUTO(buffer_release) struct buffer kept = {0};

    if (json_text_at(file, "path"))
        print_entry(summary, text_at(file, "path"), text_at(file, "what"), 1);
    else
        print_entry(summary, "other files", "too many to name", json_number_at(file, "count"));
    if (*text_at(file, "kept"))
        text_quote(&kept, text_at(file, "kept"));
    print_advice(summary, "kept as", buffer_string(&kept));
}

static void print_kept(const struct summary *summary, const json_t *file)
{
    fputs("  ", summary->stream);
    put(summary, STYLE_BOLD, "%s", text_at(file, "path"));
    put(summary, STYLE_PLAIN, "  is in %s", text_at(file, "kept"));
    end_line(summary);
}

static size_t print_section(struct summary *summary, const char *name, const char *heading,
                            print_fn *print)
{
    const json_t *list = json_object_get(summary->report, name);

    if (json_array_size(list))
        print_heading(summary, heading);
    return print_list(summary, list, FILES_SHOWN, print);
}

/* In a git folder, `--rw` would let the run choose what git runs. */
static bool suits_rw(const struct summary *summary, const json_t *file)
{
    const char *path = text_at(file, "path"), *workdir = json_text_at(summary->report, "workdir");

    return *text_at(file, "kept") && workdir && path_within(path, workdir) &&
           !strstr(path, "/.git/");
}

static void print_disarmed(struct summary *summary)
{
    AUTO(buffer_release) struct buffer word = {0};
    const json_t *file;
    size_t i;

    print_left_out(summary, print_section(summary, "disarmed",
                                          "disarmed, so that nothing of it runs outside",
                                          print_disarmed_file));
    json_array_foreach(json_object_get(summary->report, "disarmed"), i, file)
        if (buffer_len(&word) == 0 && suits_rw(summary, file))
            text_quote(&word, text_at(file, "path"));
    print_advice(summary, "to let a run change such a file: --rw", buffer_string(&word));
}

static void print_hidden(struct summary *summary)
{
    const json_t *hidden = json_object_get(summary->report, "hidden");
    size_t count = json_array_size(hidden), shown = summary->closing && count > FEW ? FEW : count;
    json_int_t more = (json_int_t)(count - shown) + json_number_at(summary->report, "more_hidden");
    AUTO(buffer_release) struct buffer flag = {0};

    if (count == 0)
        return;
    start_finding(summary);
    put(summary, STYLE_PLAIN, "hidden from the run: ");
    for (size_t i = 0; i < shown; i++) {
        const json_t *file = json_array_get(hidden, i);

        put(summary, STYLE_PLAIN, "%s%s", i ? ", " : "", text_at(file, "path"));
        if (*text_at(file, "what"))
            put(summary, STYLE_PLAIN, " (%s)", text_at(file, "what"));
    }
    if (more)
        put(summary, STYLE_PLAIN, " and %lld more", more);
    advice_append_word(&flag, text_at(json_array_get(hidden, 0), "path"));
    put(summary, STYLE_PLAIN, ". To share %s: --ro%s", count > 1 || more ? "one" : "it",
        buffer_string(&flag));
    end_line(summary);
}

static void print_findings(struct summary *summary)
{
    print_refused(summary);
    if (flag_at(summary->report, "refused_user_namespaces")) {
        start_finding(summary);
        fputs("a program asked for a user namespace, which Tower refused. If it has a sandbox of "
              "its own, turn that off.\n",
              summary->stream);
    }
    print_section(summary, "limits", "limits that this run hit", print_limit);
    print_disarmed(summary);

    size_t left_out = print_section(summary, "kept_elsewhere",
                                    "written to the run's own home, and not to yours", print_kept);
    if (left_out)
        fprintf(summary->stream, "  and %zu more beside them\n", left_out);
    print_hidden(summary);
    if (json_number_at(summary->report, "notes_left_out")) {
        start_finding(summary);
        fprintf(summary->stream, "%lld more files were disarmed or hidden: too many to name\n",
                json_number_at(summary->report, "notes_left_out"));
    }
}

static void put_host(const struct summary *summary, const json_t *host)
{
    json_int_t count = json_number_at(host, "count"), failed = json_number_at(host, "failed");

    put(summary, STYLE_DIM, "%s%s%s (%lld", text_at(host, "provider"),
        *text_at(host, "provider") ? " at " : "",
        host_port_format(text_at(host, "host"), json_number_at(host, "port")).text, count);
    if (failed)
        put(summary, STYLE_WARN, ", %lld failed", failed);
    put(summary, STYLE_DIM, "%s)",
        strcmp(text_at(host, "verdict"), "synthetic") ? "" : " synthetic");
}

static void print_facts(const struct summary *summary)
{
    const json_t *hosts = json_object_get(summary->report, "hosts");
    json_int_t input = json_number_at(summary->report, "input_tokens");
    json_int_t output = json_number_at(summary->report, "output_tokens");
    size_t count = json_array_size(hosts);

    if (count == 0)
        return;
    put(summary, STYLE_DIM, "tower: run %s called ", summary->context->sandbox);
    for (size_t i = 0; i < count && i < FEW; i++) {
        fputs(i ? ", " : "", summary->stream);
        put_host(summary, json_array_get(hosts, i));
    }
    if (count > FEW)
        put(summary, STYLE_DIM, " and %zu more", count - FEW);
    if (input || output)
        put(summary, STYLE_DIM, "; %lld tokens in, %lld out", input, output);
    if (json_number_at(summary->report, "cache_read_tokens"))
        put(summary, STYLE_DIM, ", %lld from the cache",
            json_number_at(summary->report, "cache_read_tokens"));
    end_line(summary);
}

void summary_print(FILE *stream, const json_t *report, const struct summary_context *context)
{
    struct summary summary = {stream, report, context, .closing = true};

    print_findings(&summary);

    /* A script may take any output here for a sign of trouble. */
    if (summary.has_findings || isatty(fileno(stream)))
        print_facts(&summary);
}

void summary_print_findings(FILE *stream, const json_t *report,
                            const struct summary_context *context)
{
    print_findings(&(struct summary){stream, report, context});
}
