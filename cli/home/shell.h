/* What the user's shell knows: its variables, and so where the user keeps things. */
#pragma once

#include "cli/base/account.h"
#include "cli/base/environment.h"

struct shell {
    const struct user_account *account;
    struct environment variables;
    bool is_borrowed; /* Root runs a command as someone who did not ask, and lends its PATH. */
};

/* Under sudo, these are the variables that sudo itself was given. If HOME names another folder of
 * the user's, that becomes the account's home. */
void shell_open(struct shell *shell, struct user_account *account);

/* NULL if it is unset or empty. */
const char *shell_variable(const struct shell *shell, const char *name);

/* "~/path" or "$NAME/path" as an absolute path. NULL if the user has no such folder. */
char *shell_expand(const struct shell *shell, const char *path);

/* Tower's folders for this user: the one with saved flags and recipes, which may be NULL, and the
 * one with the projects' state. */
char *shell_config_folder(const struct shell *shell);
char *shell_state_folder(const struct shell *shell);

void shell_release(struct shell *shell);

static inline void auto_shell_release(struct shell *shell)
{
    shell_release(shell);
}
