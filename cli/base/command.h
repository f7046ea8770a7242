/* A command declares itself beside its code. Parsing, --help, the manual page and completion all
 * come from these declarations. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/host/layout.h"

#define EXIT_USAGE 2
#define ANY_NUMBER (-1)

/* The headings of `tower --help`, in order. */
enum command_group {
    GROUP_RUN,
    GROUP_SERVICES,
    GROUP_POLICY,
    GROUP_KEYS,
    GROUP_OBSERVE,
    GROUP_HIDDEN, /* For Tower's own use. */
};

struct flag {
    const char *name;  /* Without the dashes. */
    const char *value; /* Its placeholder, such as "NAME"; NULL for a switch. */
    const char *help;
    bool repeats;
    bool required;
};

#define JSON_FLAG                                                                                  \
    {                                                                                              \
        .name = "json", .help = "Print JSON"                                                       \
    }

struct invocation {
    const struct command *command;
    struct layout layout;
    char **args; /* Those that are not flags; NULL-ended. */
    size_t arg_count;
    struct given_flag *given;
    size_t given_count;
    struct error error;
};

struct command {
    const char *name; /* "run", or "secret set". */
    enum command_group group;
    const char *args; /* "PROVIDER", "[SERVICE]", "-- CMD..."; NULL for none. */
    int min_args, max_args;
    bool args_end_flags; /* The first argument and all behind it belong to another program. */
    bool unprivileged;   /* Otherwise it is refused without root. A service may still refuse it. */
    const char *summary;
    const char *details; /* May be NULL. */
    const char *example;
    const struct flag *flags; /* Ended by a zeroed row; may be NULL. */

    /* Gives an exit status, or a negative errno with `call->error` set, which is printed. */
    int (*run)(struct invocation *call);
};

/* `COMMAND(secret_set) = {...};` The linker gathers them. */
#define COMMAND(id)                                                                                \
    static const struct command command_##id;                                                      \
    static const struct command *const command_entry_##id                                          \
        __attribute__((used, section("tower_commands"))) = &command_##id;                          \
    static const struct command command_##id

/* All commands, by group and then by name; NULL-ended. */
const struct command *const *command_all(void);

bool flag_given(const struct invocation *call, const char *name);
const char *flag_value(const struct invocation *call, const char *name); /* NULL if absent. */

/* The value at `index` of a flag that repeats; NULL past the last. */
const char *flag_value_at(const struct invocation *call, const char *name, size_t index);

/* Puts a flag that was not typed in front of the others. */
void flag_add_saved(struct invocation *call, const char *name, const char *value);
bool flag_is_saved(const struct invocation *call, const char *name, size_t index);

/* Leaves `usec` alone if the flag is absent. */
int flag_duration(struct invocation *call, const char *name, uint64_t *usec);

struct config;
struct operator_config;

/* The one that --operator names; without it the only one that this user may use, or else
 * `default`. */
int flag_operator(struct invocation *call, const struct config *config,
                  const struct operator_config **who);

/* An error in how the command was typed: it exits with EXIT_USAGE and points to --help. */
#define usage_error(call, ...) error_set_code(&(call)->error, EINVAL, "usage", __VA_ARGS__)
