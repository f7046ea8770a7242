/* Carries a recipe out. */
#pragma once

#include "cli/home/home.h"
#include "cli/recipe/recipe.h"

struct recipe_context {
    const struct layout *layout;
    const struct config *config;
    const struct operator_config *who;
    const json_t *missing_keys;      /* The names of providers. */
    const struct environment *asked; /* From --env. */
    char *const *command;
};

/* Fails, with the command that stores a key, if the program could use providers and none has one.
 */
int recipe_choose_providers(struct recipe *recipe, const struct recipe_context *context,
                            struct error *error);

/* Adds what a file lacks, and so leaves alone what the user or the program has chosen since. */
void recipe_seed(const struct recipe *recipe, struct home *home);

/* The same for one file. Its context is the struct recipe_setting. */
home_edit_fn recipe_fill_setting;

void recipe_change_variables(const struct recipe *recipe, const struct runtime_access *access,
                             struct environment *environment);

/* The command with the recipe's arguments: NULL-ended, for words_free(). */
char **recipe_command(const struct recipe *recipe, const struct runtime_access *access,
                      char *const *command);

void words_free(char **words);
DEFINE_AUTO(char **, words_free)
