/* Carries the harmless keys of the user's git configuration into the run's ~/.gitconfig. git reads
 * the user's files; conditions are left for git inside to judge, as it may make new repositories.
 */
#pragma once

#include "cli/home/home.h"
#include "cli/home/rules.h"

/* The user's own files, in the order in which git reads them. Each may be NULL, or missing. */
enum { GIT_USER_FILES = 2 };
void gitconfig_user_files(const struct shell *shell, char *paths[GIT_USER_FILES]);

/* Gives the user's shorthands for URLs, as {"gh:": "git@github.com:"}. They are not carried over,
 * since git rewrites a URL only once, and that must lead to the gateway. */
json_t *gitconfig_carry(struct home *home, const struct shell *shell,
                        const struct home_rules *rules, const char *project);
