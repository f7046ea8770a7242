/* Finds a command and takes its flags apart. */
#include "cli/base/command.h"

#include <getopt.h>

#include "cli/base/dispatch.h"
#include "common/base/memory.h"
#include "common/config/config.h"

struct given_flag {
    const char *name, *value;
    bool saved;
};

extern const struct command *const __start_tower_commands[], *const __stop_tower_commands[];

static int by_group_and_name(const void *left, const void *right)
{
    const struct command *a = *(const struct command *const *)left;
    const struct command *b = *(const struct command *const *)right;

    return a->group != b->group ? (int)a->group - (int)b->group : strcmp(a->name, b->name);
}

const struct command *const *command_all(void)
{
    static const struct command **sorted;

    if (!sorted) {
        size_t count = __stop_tower_commands - __start_tower_commands;

        sorted = xcalloc(count + 1, sizeof(*sorted));
        memcpy(sorted, __start_tower_commands, count * sizeof(*sorted));
        qsort(sorted, count, sizeof(*sorted), by_group_and_name);
    }
    return sorted;
}

static const struct command *find_named(const char *name)
{
    for (const struct command *const *each = command_all(); *each; each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    return NULL;
}

const struct command *command_find(char *const *words, int *used)
{
    AUTO(free) char *pair = xasprintf("%s %s", words[0], words[1] ? words[1] : "");
    const struct command *command = find_named(pair);

    *used = command ? 2 : 1;
    return command ? command : find_named(words[0]);
}

bool command_is_under(const struct command *command, const char *word)
{
    struct slice first, rest;

    return slice_cut(slice_of(command->name), ' ', &first, &rest) &&
           slice_equal(first, slice_of(word));
}

static const struct given_flag *find_given(const struct invocation *call, const char *name,
                                           size_t index)
{
    for (size_t i = 0; i < call->given_count; i++)
        if (strcmp(call->given[i].name, name) == 0 && index-- == 0)
            return &call->given[i];
    return NULL;
}

bool flag_given(const struct invocation *call, const char *name)
{
    return find_given(call, name, 0) != NULL;
}

const char *flag_value_at(const struct invocation *call, const char *name, size_t index)
{
    const struct given_flag *given = find_given(call, name, index);

    return given ? given->value : NULL;
}

const char *flag_value(const struct invocation *call, const char *name)
{
    return flag_value_at(call, name, 0);
}

void flag_add_saved(struct invocation *call, const char *name, const char *value)
{
    (void)ARRAY_PUSH(call->given, call->given_count);
    memmove(call->given + 1, call->given, (call->given_count - 1) * sizeof(*call->given));
    *call->given = (struct given_flag){name, value, true};
}

bool flag_is_saved(const struct invocation *call, const char *name, size_t index)
{
    const struct given_flag *given = find_given(call, name, index);

    return given && given->saved;
}

int flag_duration(struct invocation *call, const char *name, uint64_t *usec)
{
    const char *text = flag_value(call, name);

    if (text && (text_parse_duration(text, usec) < 0 || *usec == 0))
        return usage_error(call,
                           "--%s cannot be \"%s\". Give a number above zero with its unit, such "
                           "as 90s, 15m, 8h or 30d.",
                           name, text);
    return 0;
}

int flag_operator(struct invocation *call, const struct config *config,
                  const struct operator_config **who)
{
    AUTO(caller_release) struct caller self;

    caller_self(&self);
    return config_choose_operator(config, &self, flag_value(call, "operator"), who, &call->error);
}

/* The command's own flags, then those that all take. */
static struct flag *flags_of(const struct command *command, size_t *count)
{
    struct flag *flags = NULL;

    *count = 0;
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        *ARRAY_PUSH(flags, *count) = *flag;
    *ARRAY_PUSH(flags, *count) = (struct flag){.name = "dir", .value = "DIR"};
    *ARRAY_PUSH(flags, *count) = (struct flag){.name = "help", .repeats = true};
    return flags;
}

static int unknown_flag(struct invocation *call, const char *typed, const struct flag *flags,
                        size_t count)
{
    /* Without its value, which might be a secret. */
    AUTO(free) char *name = xstrndup(typed, strcspn(typed, "="));
    const char *bare = name + strspn(name, "-"), *nearest = flags[0].name;

    for (size_t i = 0; i < count; i++)
        if (text_distance(bare, flags[i].name) < text_distance(bare, nearest))
            nearest = flags[i].name;
    if (bare - name == 2 && strcmp(bare, nearest) == 0)
        return usage_error(call, "%s takes no value.", name);
    if (text_distance(bare, nearest) > TYPO_MAX)
        return usage_error(call, "unknown flag %s.", name);
    return usage_error(call, "unknown flag %s. Did you mean --%s?", name, nearest);
}

/* getopt_long() takes abbreviations, which the next new flag could make ambiguous. */
static bool is_spelled_out(const char *typed, const struct flag *flag)
{
    struct slice name, value;

    slice_cut(slice_skip(slice_of(typed), 2), '=', &name, &value);
    return slice_equal(name, slice_of(flag->name));
}

static int parse_words(struct invocation *call, int argc, char **argv, const struct flag *flags,
                       size_t count)
{
    AUTO(free) struct option *options = xcalloc(count + 1, sizeof(*options));

    for (size_t i = 0; i < count; i++)
        options[i] = (struct option){.name = flags[i].name, .has_arg = flags[i].value != NULL};

    /* "+" stops at the first argument; "-" hands arguments over in order, as option 1. */
    for (optind = 0;;) {
        const char *typed = argv[optind ? optind : 1];
        int index = (int)count - 1; /* -h is --help. */
        int found =
            getopt_long(argc, argv, call->command->args_end_flags ? "+:h" : "-:h", options, &index);

        if (found == -1)
            return 0;
        if (found == 1)
            call->args[call->arg_count++] = optarg;
        else if (found == ':')
            return usage_error(call, "%s needs a value.", typed);
        else if (found == '?' || (found == 0 && !is_spelled_out(typed, &flags[index])))
            return unknown_flag(call, typed, flags, count);
        else if (!flags[index].repeats && flag_given(call, flags[index].name))
            return usage_error(call, "--%s is given twice.", flags[index].name);
        else
            *ARRAY_PUSH(call->given, call->given_count) =
                (struct given_flag){flags[index].name, optarg};
    }
}

static int check_complete(struct invocation *call)
{
    const struct command *command = call->command;

    if ((int)call->arg_count < command->min_args)
        return usage_error(call, "`tower %s` needs %s.", command->name, command->args);
    if (command->max_args != ANY_NUMBER && (int)call->arg_count > command->max_args)
        return usage_error(call, "too many arguments: `tower %s` takes %s.", command->name,
                           command->args ? command->args : "none");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->required && !flag_given(call, flag->name))
            return usage_error(call, "`tower %s` needs --%s %s.", command->name, flag->name,
                               flag->value ? flag->value : "");
    return 0;
}

int command_parse(struct invocation *call, int argc, char **argv)
{
    size_t count;
    AUTO(free) struct flag *flags = flags_of(call->command, &count);

    call->args = xcalloc(argc + 1, sizeof(*call->args));

    int r = parse_words(call, argc, argv, flags, count);
    if (r < 0)
        return r;
    while (optind < argc)
        call->args[call->arg_count++] = argv[optind++];
    return flag_given(call, "help") ? 0 : check_complete(call);
}
