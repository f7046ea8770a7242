#include "cli/home/shell.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define VARIABLES_MAX ((size_t)4 << 20)

static int read_process(pid_t pid, const char *name, struct buffer *out)
{
    AUTO(free) char *path = xasprintf("/proc/%d/%s", pid, name);

    return file_read(path, VARIABLES_MAX, out);
}

static pid_t parent_of(pid_t pid)
{
    AUTO(buffer_release) struct buffer status = {0};
    const char *line =
        read_process(pid, "status", &status) < 0 ? NULL : strstr(buffer_string(&status), "\nPPid:");

    return line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* sudo resets the variables of its child, and keeps its own. */
static void read_variables_of_sudo(struct environment *variables)
{
    for (pid_t pid = getppid(); pid > 1; pid = parent_of(pid)) {
        AUTO(buffer_release) struct buffer text = {0};

        if (read_process(pid, "environ", &text) < 0)
            return;

        const char *entry = buffer_string(&text), *end = entry + buffer_len(&text);
        for (; entry < end; entry += strlen(entry) + 1)
            environment_put(variables, entry);
        if (!environment_get(variables, "SUDO_UID"))
            return;
        environment_release(variables);
    }
}

static void follow_home(const struct shell *shell, struct user_account *account)
{
    const char *spelled = shell_variable(shell, "HOME");
    AUTO(free) char *real = spelled && *spelled == '/' ? realpath(spelled, NULL) : NULL;
    struct stat status;

    if (!real || strcmp(real, "/") == 0 || stat(real, &status) < 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != account->uid)
        return;
    free(account->home);
    free(account->spelled_home);
    account->home = TAKE_PTR(real);
    account->spelled_home = xstrdup(spelled);
}

static void borrow_roots(struct shell *shell)
{
    const char *state = getenv("XDG_STATE_HOME");
    struct stat status;

    environment_release(&shell->variables);
    environment_set(&shell->variables, "PATH", getenv("PATH") ?: "");
    if (state && stat(state, &status) == 0 && status.st_uid == shell->account->uid)
        environment_set(&shell->variables, "XDG_STATE_HOME", state);
}

void shell_open(struct shell *shell, struct user_account *account)
{
    *shell = (struct shell){account};
    if (geteuid() != 0) {
        for (char **entry = environ; *entry; entry++)
            environment_put(&shell->variables, *entry);
    } else {
        if (getenv("SUDO_UID"))
            read_variables_of_sudo(&shell->variables);
        shell->is_borrowed =
            !slice_equal(slice_of(shell_variable(shell, "LOGNAME")), slice_of(account->name));
    }
    if (shell->is_borrowed)
        borrow_roots(shell);
    account_lend_rights(account);
    follow_home(shell, account);
    account_lend_rights(NULL);
}

const char *shell_variable(const struct shell *shell, const char *name)
{
    const char *value = environment_get(&shell->variables, name);

    return value && *value ? value : NULL;
}

char *shell_expand(const struct shell *shell, const char *path)
{
    static const char *const defaults[][2] = {
        {"$XDG_CONFIG_HOME", "/.config"},
        {"$XDG_DATA_HOME", "/.local/share"},
        {"$XDG_STATE_HOME", "/.local/state"},
        {"~", ""},
    };
    const char *rest = strchrnul(path, '/'), *home = shell->account->spelled_home;
    AUTO(free) char *first = xstrndup(path, rest - path);
    const char *value = *first == '$' ? shell_variable(shell, first + 1) : NULL;

    if (*path == '/')
        return xstrdup(path);
    if (value && *value == '/')
        return xasprintf("%s%s", value, rest);
    for (size_t i = 0; home && i < ARRAY_LEN(defaults); i++)
        if (strcmp(first, defaults[i][0]) == 0)
            return xasprintf("%s%s%s", home, defaults[i][1], rest);
    return NULL;
}

char *shell_config_folder(const struct shell *shell)
{
    return shell_expand(shell, "$XDG_CONFIG_HOME/tower");
}

char *shell_state_folder(const struct shell *shell)
{
    return shell_expand(shell, "$XDG_STATE_HOME/tower")
               ?: xasprintf("/var/tmp/tower-%u", shell->account->uid);
}

void shell_release(struct shell *shell)
{
    environment_release(&shell->variables);
}
