/* The four assertions that define a Tower, as a table of checks. */
#pragma once

#include "cli/selftest/stage.h"

struct check {
    const char *claim;

    /* Gives 0, or a negative errno with what was seen instead. */
    int (*run)(struct selftest_stage *stage, struct error *error);
};

struct assertion {
    const char *title;
    const struct check *checks; /* Ended by a zeroed row. Later ones build on earlier ones. */
};

extern const struct assertion assertions[]; /* Ended by a zeroed row. */
