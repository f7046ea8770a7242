/* A recipe is what Tower knows of a program: the variables, arguments and settings with which it
 * works in a sandbox. It has no say in what a run may reach or see. docs/recipes.md has the keys.
 */
#pragma once

#include "cli/home/shell.h"

/* A change to the command. */
struct recipe_step {
    struct string_list unset;
    struct variable_list variables;
    struct string_list arguments;
};

/* A provider that the program can use. */
struct recipe_provider {
    const char *variable; /* It is one that sets this. */
    const char *preset;   /* For advice. May be NULL. */
    struct recipe_step step;
    const struct provider *chosen; /* By recipe_choose_providers(). May be NULL. */
};

struct recipe_setting {
    const char *file; /* Relative to the home. */
    const char *json; /* An object, or NULL. */
    const char *text;
};

/* Zeroed, it changes nothing. */
struct recipe {
    struct config *memory;
    const char *program; /* The word that the arguments follow. NULL for the first. */
    struct recipe_step step;
    struct recipe_provider *providers;
    size_t provider_count;
    struct recipe_setting *settings;
    size_t setting_count;
    struct string_list unasked;
};

/* `wanted` is the value of --recipe, or NULL for the recipe that has the program's name. */
int recipe_load(struct recipe *recipe, const struct shell *shell, const char *wanted,
                const char *program, struct error *error);

void recipe_release(struct recipe *recipe);
