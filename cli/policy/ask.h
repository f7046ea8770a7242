/* What the commands that talk to the governor share. */
#pragma once

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "common/base/clock.h"
#include "common/net/address.h"

#define OPERATOR_FILTER_FLAG                                                                       \
    {                                                                                              \
        .name = "operator", .value = "NAME", .help = "Only this operator's"                        \
    }

/* Each takes over `params`, which json_pack() leaves NULL for an argument that is not UTF-8. The
 * second says who is asking, for the audit log. */
int ask_governor(struct invocation *call, const char *method, json_t *params, json_t **result);
int tell_governor(struct invocation *call, const char *method, json_t *params, json_t **result);

/* A duration flag in whole seconds, rounded up, or 0 for "never". NULL if the flag is absent. */
int flag_lifetime(struct invocation *call, const char *name, json_t **seconds);

/* The object's `host` and `port` as one. */
struct address_text endpoint_at(const json_t *object);

/* A time from the governor, to the second and marked as UTC; "never" if it is absent. */
struct time_text time_at(const json_t *object, const char *key);

/* With --json prints the rows as one array, and with no rows the note. True if it did either. */
bool print_unless_table(const struct invocation *call, const json_t *rows, const char *note);
