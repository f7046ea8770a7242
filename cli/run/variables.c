#include "cli/run/variables.h"

#include "common/base/memory.h"
#include "common/wire/command_link.h"

static const char *const of_terminal[] = {"TERM", "COLORTERM"};
static const char *const inherited[] = {
    "NO_COLOR",   "TZ",          "LANG",        "LANGUAGE",   "LC_ALL",  "LC_CTYPE",
    "LC_COLLATE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
};

static void inherit(struct environment *environment, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = getenv(names[i]);

        if (value)
            environment_set(environment, names[i], value);
    }
}

void variables_add_terminal(struct environment *environment)
{
    inherit(environment, of_terminal, ARRAY_LEN(of_terminal));
}

void variables_add_basics(struct environment *environment, const struct view *view,
                          const struct user_account *account)
{
    variables_add_terminal(environment);
    inherit(environment, inherited, ARRAY_LEN(inherited));
    environment_set(environment, "HOME", account->home);
    environment_set(environment, "USER", account->name);
    environment_set(environment, "LOGNAME", account->name);
    environment_set(environment, "SHELL", access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    environment_set(environment, "PWD", view->workdir);
    environment_set(environment, "NAIVE_RUNTIME_TOKEN_FILE", SANDBOX_TOKEN_FILE);
}

int variables_add_asked(struct environment *environment, const char *asked,
                        const struct environment *reserved, struct error *error)
{
    const char *equals = strchrnul(asked, '=');
    AUTO(free) char *name = xstrndup(asked, equals - asked);
    const char *value = *equals ? equals + 1 : getenv(name);

    if (!*name || strpbrk(name, " \t"))
        return error_set_code(error, EINVAL, "usage", "--env takes NAME or NAME=VALUE, not '%s'",
                              name);
    if (!*equals && environment_get(reserved, name))
        return error_set(error, EPERM,
                         "Tower sets %s itself, and your value could be a real key. Leave out "
                         "--env %s; keys belong in `tower secret set`",
                         name, name);
    if (!value)
        return error_set(error, ENOENT,
                         "%s is not set here; sudo removes most variables. Use --env %s=VALUE, or "
                         "sudo --preserve-env=%s",
                         name, name, name);
    environment_set(environment, name, value);
    return 0;
}
