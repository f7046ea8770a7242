/* Everything about a run that can be decided, or found wrong, before it starts. */
#pragma once

#include "cli/base/command.h"
#include "cli/home/home.h"
#include "cli/home/rules.h"
#include "cli/recipe/recipe.h"
#include "cli/recipe/saved_flags.h"
#include "cli/run/guards.h"
#include "cli/run/lease.h"
#include "cli/run/relay.h"
#include "cli/run/variables.h"

struct plan {
    struct config *config;
    const struct operator_config *who;
    struct user_account account;
    struct shell shell;
    struct saved_flags saved;
    struct borrowed_run lease;
    struct relay relay;
    char *project, *state; /* See cli/home/project.h. */
    char *git_folder;      /* The project's own, or NULL. */
    int state_lock;
    struct home home;
    struct timespec home_filled;
    struct home_rules rules;
    struct recipe recipe;
    json_t *git_shorthands;
    struct environment found; /* PATH, and the toolchains' variables. */
    struct view view;
    struct environment asked; /* From --env. */
    char *not_found_hint;     /* Set if the command is on the host, but out of the view. */
};

/* Root becomes the user on the way. */
int plan_make(struct plan *plan, struct invocation *call);

/* The command's whole environment. */
void plan_environment(const struct plan *plan, const struct runtime_access *access,
                      struct environment *environment);

void plan_release(struct plan *plan);

static inline void auto_plan_release(struct plan *plan)
{
    plan_release(plan);
}
