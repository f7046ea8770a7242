#include "cli/base/dispatch.h"
#include "cli/base/output.h"
#include "common/base/memory.h"

#define LINE_WIDTH 80

static const char *const group_names[] = {
    [GROUP_RUN] = "Confine", [GROUP_SERVICES] = "Set up", [GROUP_POLICY] = "Decide",
    [GROUP_KEYS] = "Keys",   [GROUP_OBSERVE] = "Observe",
};

static void print_heading(FILE *stream, const char *heading)
{
    fprintf(stream, "\n%s%s%s\n", style_on(stream, STYLE_BOLD), heading,
            style_on(stream, STYLE_PLAIN));
}

/* Continues a line that already holds `indent` columns. */
static void print_wrapped(FILE *stream, size_t indent, const char *text)
{
    for (struct slice rest = slice_of(text), line; rest.len > 0;) {
        size_t room = LINE_WIDTH - indent;
        struct slice ignored;

        slice_cut(rest, '\n', &line, &ignored);
        const char *space = line.len > room ? memrchr(line.ptr, ' ', room + 1) : NULL;
        if (space)
            line.len = space - line.ptr;
        fprintf(stream, "%*s%.*s\n", rest.ptr == text ? 0 : (int)indent, "", SLICE_ARG(line));
        rest = slice_skip(rest, line.len + 1);
    }
}

bool help_list(FILE *stream, const char *word)
{
    int group = -1;

    for (const struct command *const *each = command_all(); *each; each++) {
        const struct command *command = *each;

        if (command->group == GROUP_HIDDEN || (word && !command_is_under(command, word)))
            continue;
        if (group < 0 && word)
            fprintf(stream, "Usage: tower [--dir DIR] %s COMMAND\n", word);
        else if (group < 0)
            fputs("Usage: tower [--dir DIR] COMMAND\n\n"
                  "Tower confines an untrusted agent to one gateway, which decides on every\n"
                  "request, adds credentials that the agent never holds, and records it all.\n",
                  stream);
        if ((int)command->group != group)
            print_heading(stream, group_names[command->group]);
        group = (int)command->group;
        fprintf(stream, "  %-16s", command->name);
        print_wrapped(stream, 18, command->summary);
    }
    if (group >= 0)
        fputs("\n`tower COMMAND --help` has flags and an example. With --dir or TOWER_DIR, an\n"
              "instance keeps everything under that folder.\n",
              stream);
    return group >= 0;
}

static void print_flag(const struct flag *flag)
{
    enum { HELP_COLUMN = 26 };
    int used = printf("  --%s %s%s", flag->name, flag->value ? flag->value : "",
                      flag->repeats ? "..." : "");

    if (used + 2 > HELP_COLUMN) {
        putchar('\n');
        used = 0;
    }
    printf("%*s", HELP_COLUMN - used, "");
    print_wrapped(stdout, HELP_COLUMN, flag->help);
}

void help_command(const struct command *command)
{
    printf("Usage: tower %s", command->name);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->required)
            printf(" --%s %s", flag->name, flag->value);
    printf(" [FLAGS]%s%s\n\n%s.\n", command->args ? " " : "", command->args ? command->args : "",
           command->summary);
    if (command->details) {
        putchar('\n');
        print_wrapped(stdout, 0, command->details);
    }

    print_heading(stdout, "Flags");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(flag);
    print_flag(&(struct flag){"dir", "DIR", "The instance's folder (default: the system's)"});

    print_heading(stdout, "Example");
    for (struct slice rest = slice_of(command->example), line; rest.len > 0;) {
        slice_cut(rest, '\n', &line, &rest);
        printf("  %.*s\n", SLICE_ARG(line));
    }
}

/* "revoke" is near `token revoke`. */
static size_t distance_to(const struct command *command, const char *word, const char *pair)
{
    const char *space = strchr(command->name, ' ');

    if (!space)
        return text_distance(word, command->name);
    return strcmp(word, space + 1) == 0 ? 1 : text_distance(pair, command->name);
}

int help_unknown(struct invocation *call, char *const *words)
{
    AUTO(free) char *pair = xasprintf("%s %s", words[0], words[1] ? words[1] : "");
    const char *nearest = NULL, *typed = words[0];
    size_t least = TYPO_MAX + 1;

    if (*typed == '-')
        return usage_error(call, "only --dir comes before the command. Put other flags behind it.");
    for (const struct command *const *each = command_all(); *each; each++) {
        size_t distance = distance_to(*each, words[0], pair);

        if ((*each)->group != GROUP_HIDDEN && distance < least) {
            least = distance;
            nearest = (*each)->name;
        }
        if (command_is_under(*each, words[0]))
            typed = pair;
    }
    if (!nearest)
        return usage_error(call, "unknown command \"%s\".", typed);
    return usage_error(call, "unknown command \"%s\". Did you mean `tower %s`?", typed, nearest);
}

static json_t *describe(const struct command *command)
{
    json_t *flags = json_array();

    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        json_array_append_new(flags, json_pack("{s:s,s:s?,s:s,s:b,s:b}", "name", flag->name,
                                               "value", flag->value, "help", flag->help, "repeats",
                                               flag->repeats, "required", flag->required));
    return json_pack("{s:s,s:s,s:s?,s:s,s:s?,s:s?,s:o}", "name", command->name, "group",
                     group_names[command->group], "args", command->args, "summary",
                     command->summary, "details", command->details, "example", command->example,
                     "flags", flags);
}

static int run_help(struct invocation *call)
{
    int used;

    if (flag_given(call, "json")) {
        AUTO(json_decref) json_t *all = json_array();

        for (const struct command *const *each = command_all(); *each; each++)
            if ((*each)->group != GROUP_HIDDEN)
                json_array_append_new(all, describe(*each));
        print_json(all);
        return 0;
    }

    const struct command *command = call->args[0] ? command_find(call->args, &used) : NULL;
    if (command)
        help_command(command);
    else if (!help_list(stdout, call->args[0]) && call->args[0])
        return help_unknown(call, call->args);
    return 0;
}

COMMAND(help) = {
    .name = "help",
    .group = GROUP_OBSERVE,
    .args = "[COMMAND]",
    .max_args = 2,
    .unprivileged = true,
    .summary = "List the commands, or explain one",
    .example = "tower help secret set",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = run_help,
};
