#include "cli/run/summary.h"

#include "cli/output.h"
#include "common/memory.h"

#define MAX_LINES 6 /* Of each list. */
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@+"

struct summary {
    FILE *stream;
    const struct summary_context *context;
};

/* The runtime chose some of these words, and a person will paste them into a root shell. */
static void append_word(struct buffer *command, const char *word)
{
    bool plain = *word && !word[strspn(word, SHELL_SAFE)];

    buffer_printf(command, plain ? " " : " '");
    for (const char *c = word; *c; c++)
        buffer_append(command, *c == '\'' ? SLICE("'\\''") : (struct slice){c, 1});
    if (!plain)
        buffer_printf(command, "'");
}

/* A `tower` command for this instance, from NULL-ended words. */
static void append_command(struct buffer *out, const struct summary *summary,
                           const char *const *words)
{
    buffer_printf(out, getenv("SUDO_UID") ? "sudo tower" : "tower");
    if (summary->context->layout->dir) {
        append_word(out, "--dir");
        append_word(out, summary->context->layout->dir);
    }
    for (; *words; words++)
        append_word(out, *words);
}
#define COMMAND_LINE(out, summary, ...)                                                            \
    append_command(out, summary, (const char *[]){__VA_ARGS__, NULL})

static void append_allow(struct buffer *out, const struct summary *summary, const json_t *refusal)
{
    json_int_t port = json_number_at(refusal, "port");
    struct address_text target = host_port_format(text_at(refusal, "host"), port == 443 ? 0 : port);

    COMMAND_LINE(out, summary, "allow", target.text, "--operator", summary->context->who->name,
                 "--for", "1h");
}

static void append_remedy(struct buffer *out, const struct summary *summary, const json_t *refusal)
{
    const struct operator_config *who = summary->context->who;
    const char *reason = text_at(refusal, "reason"), *provider = text_at(refusal, "provider");
    const char *host = text_at(refusal, "host");

    if (strcmp(reason, "host_not_allowed") == 0 && *host && *host != '-')
        append_allow(out, summary, refusal);
    else if (strcmp(reason, "credential_missing") == 0)
        COMMAND_LINE(out, summary, "secret", "set", provider, "--operator", who->name);
    else if (strcmp(reason, "capability_denied") == 0 && *provider)
        buffer_printf(out, "allow the call under profiles.%s.providers in %s", who->profile->name,
                      summary->context->layout->config);
    else if (strcmp(reason, "capability_denied") == 0)
        buffer_printf(out, "set profiles.%s.region_api in %s", who->profile->name,
                      summary->context->layout->config);
    else if (strcmp(reason, "unknown_route") == 0 && *provider)
        buffer_printf(out, "check the name against `providers` in %s",
                      summary->context->layout->config);
    else if (strcmp(reason, "private_address") == 0)
        buffer_printf(out, "if it is meant to be private, give its rule `private: true`");
    else if (strcmp(reason, "budget_exceeded") == 0 || strcmp(reason, "rate_limited") == 0)
        buffer_printf(out, "raise profiles.%s.limits in %s", who->profile->name,
                      summary->context->layout->config);
    else if (strcmp(reason, "vault_unavailable") == 0)
        COMMAND_LINE(out, summary, "vault", "status");
    else if (strcmp(reason, "invalid_token") == 0)
        buffer_printf(out, "have the client send $NAIVE_RUNTIME_TOKEN as its key");
}

static void print_styled(const struct summary *summary, enum style style, struct slice text)
{
    AUTO(buffer_release) struct buffer safe = {0};

    text_escape(&safe, text);
    fprintf(summary->stream, "%s%s%s", style_on(summary->stream, style), buffer_string(&safe),
            style_on(summary->stream, STYLE_PLAIN));
}

static void print_finding(const struct summary *summary, const char *what, const char *why,
                          json_int_t count)
{
    fputs("  ", summary->stream);
    print_styled(summary, STYLE_BOLD, slice_of(what));
    fputs("  ", summary->stream);
    print_styled(summary, STYLE_BAD, slice_of(why));
    if (count > 1)
        fprintf(summary->stream, " (%" JSON_INTEGER_FORMAT " times)", count);
    fputc('\n', summary->stream);
}

static void print_advice(const struct summary *summary, const char *label, struct slice advice)
{
    fprintf(summary->stream, "    %s ", label);
    print_styled(summary, STYLE_PLAIN, advice);
    fputc('\n', summary->stream);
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
        buffer_printf(&what, "the gateway");
    if (*text_at(refusal, "target"))
        buffer_printf(&what, ", %s %.80s", text_at(refusal, "method"), text_at(refusal, "target"));
    print_finding(summary, buffer_string(&what), text_at(refusal, "reason"),
                  json_number_at(refusal, "count"));

    append_remedy(&remedy, summary, refusal);
    if (buffer_len(&remedy))
        print_advice(summary, "fix:", buffer_slice(&remedy));
}

static void print_drop(const struct summary *summary, const json_t *drop)
{
    const char *protocol = text_at(drop, "protocol"), *address = text_at(drop, "address");
    AUTO(buffer_release) struct buffer what = {0};

    buffer_printf(&what, "%s", *protocol ? protocol : "other traffic");
    if (*address)
        buffer_printf(&what, " to %s",
                      host_port_format(address, json_number_at(drop, "port")).text);
    if (*text_at(drop, "comm"))
        buffer_printf(&what, " from %s", text_at(drop, "comm"));
    print_finding(summary, buffer_string(&what), "dropped by the kernel",
                  json_number_at(drop, "count"));
}

/* Gives the number of entries that were left out. */
static size_t print_list(const struct summary *summary, const json_t *list,
                         void (*print)(const struct summary *, const json_t *))
{
    size_t count = json_array_size(list), shown = count < MAX_LINES ? count : MAX_LINES;

    for (size_t i = 0; i < shown; i++)
        print(summary, json_array_get(list, i));
    return count - shown;
}

void summary_print(FILE *stream, const json_t *findings, const struct summary_context *context)
{
    const struct summary summary = {stream, context};
    const json_t *refusals = json_object_get(findings, "refusals");
    const json_t *drops = json_object_get(findings, "drops");

    if (json_array_size(refusals) + json_array_size(drops) == 0)
        return;
    fputs("tower: refused during this run:\n", stream);
    size_t left_out = print_list(&summary, refusals, print_refusal);
    left_out += print_list(&summary, drops, print_drop);
    if (json_array_size(drops))
        print_advice(&summary, "fix:",
                     SLICE("only the gateway can be reached; have the program use $https_proxy"));

    if (left_out) {
        AUTO(buffer_release) struct buffer command = {0};

        COMMAND_LINE(&command, &summary, "log", "--sandbox", context->sandbox);
        fprintf(stream, "  and %zu more\n", left_out);
        print_advice(&summary, "see:", buffer_slice(&command));
    }
}
