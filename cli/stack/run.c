/* `tower stack run`: a command in the agent's container, set up by its recipe.
 *
 * The container's shell puts the token in, so that it is in no argument on the host. */
#include "cli/base/command.h"
#include "cli/base/process.h"
#include "cli/recipe/apply.h"
#include "cli/run/variables.h"
#include "cli/screen/escort.h"
#include "cli/stack/engine.h"
#include "cli/stack/network.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/config/missing_keys.h"

/* No argument or variable can hold it by chance. */
#define TOKEN_MARK "\001token\001"

struct launch {
    struct stack stack;
    const struct operator_config *who;
    struct address_text gateway;
    struct runtime_access access;
    struct environment variables, asked;
    struct recipe recipe;
    char *container;
};

static void auto_launch_release(struct launch *launch)
{
    free(launch->container);
    recipe_release(&launch->recipe);
    environment_release(&launch->asked);
    environment_release(&launch->variables);
    auto_stack_release(&launch->stack);
}

static int gather_variables(struct launch *launch, struct invocation *call)
{
    const char *asked;
    int r = 0;

    launch->gateway = network_gateway(&launch->stack.settings);
    launch->access = (struct runtime_access){launch->gateway.text, TOKEN_MARK};
    environment_add_access(&launch->variables, launch->stack.config, launch->who, &launch->access);
    for (size_t i = 0; r == 0 && (asked = flag_value_at(call, "env", i)); i++)
        r = variables_add_asked(&launch->asked, asked, &launch->variables, &call->error);
    variables_add_terminal(&launch->variables);
    return r;
}

static int load_recipe(struct launch *launch, struct invocation *call)
{
    AUTO(account_release) struct user_account account = {0};
    AUTO(shell_release) struct shell shell = {0};
    int r = account_choose(getenv("SUDO_UID") ?: "root", &account, &call->error);

    if (r < 0)
        return r;
    shell_open(&shell, &account);
    account_lend_rights(&account);
    r = recipe_load(&launch->recipe, &shell, flag_value(call, "recipe"), call->args[0],
                    &call->error);
    account_lend_rights(NULL);
    return r;
}

static int choose_providers(struct launch *launch, struct invocation *call)
{
    const struct config *config = launch->stack.config;
    AUTO(json_decref) json_t *missing = missing_keys(&call->layout, config, launch->who);
    const struct recipe_context context = {&call->layout, config,         launch->who,
                                           missing,       &launch->asked, call->args};

    return recipe_choose_providers(&launch->recipe, &context, &call->error);
}

static int edit_in_home(const char *container, const char *script, const char *file,
                        const char *input, struct buffer *out)
{
    const char *const argv[] = {"docker", "exec", "-i", container, "sh",
                                "-ec",    script, "sh", file,      NULL};

    return process_filter(argv, slice_of(input), out);
}

static void seed(const char *container, const struct recipe_setting *setting)
{
    static const char fetch[] = "cd; [ ! -e \"./$1\" ] || { [ -f \"./$1\" ] && cat \"./$1\"; }";
    static const char store[] = "cd; umask 077; file=./$1; mkdir -p \"${file%/*}\"; "
                                "cat >\"$file.$$\"; mv \"$file.$$\" \"$file\"";
    AUTO(buffer_release) struct buffer present = {0};
    int r = edit_in_home(container, fetch, setting->file, "", &present);
    AUTO(free) char *text = r == 0 ? recipe_fill_setting(buffer_string(&present), setting) : NULL;

    if (text)
        r = edit_in_home(container, store, setting->file, text, &present);
    if (r != 0)
        log_warning("~/%s in the container was not brought up to date. It must be a plain file, in "
                    "a home that the image's user can write",
                    setting->file);
}

static void write_script(struct launch *launch, char *const *command, struct buffer *script)
{
    AUTO(words_free) char **words = recipe_command(&launch->recipe, &launch->access, command);
    AUTO(buffer_release) struct buffer marked = {0};

    recipe_change_variables(&launch->recipe, &launch->access, &launch->variables);
    environment_add_all(&launch->variables, &launch->asked);
    environment_export(&marked, &launch->variables);
    buffer_append(&marked, SLICE("exec"));
    for (char **word = words; *word; word++) {
        buffer_append(&marked, SLICE(" "));
        shell_quote(&marked, slice_of(*word));
    }

    const char *rest = buffer_string(&marked);
    buffer_append(script, SLICE("set -- \"$(cat \"$NAIVE_RUNTIME_TOKEN_FILE\")\"\n"));
    for (const char *mark; (mark = strstr(rest, TOKEN_MARK)); rest = mark + strlen(TOKEN_MARK))
        buffer_printf(script, "%.*s'\"$1\"'", (int)(mark - rest), rest);
    buffer_append(script, slice_of(rest));
}

static int start(struct launch *launch, struct invocation *call)
{
    AUTO(buffer_release) struct buffer script = {0};
    const char *workdir = flag_value(call, "workdir");
    AUTO(free) char *folder = xasprintf("--workdir=%s", workdir ?: "");
    bool on_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

    for (size_t i = 0; i < launch->recipe.setting_count; i++)
        seed(launch->container, &launch->recipe.settings[i]);
    write_script(launch, call->args, &script);

    int r = escort_run((const char *const[]){"docker", "exec", on_terminal ? "-it" : "-i", folder,
                                             launch->container, "sh", "-c", buffer_string(&script),
                                             NULL});
    return r < 0 ? error_set(&call->error, -r, "cannot run docker: %m") : r;
}

static int run(struct invocation *call)
{
    AUTO(launch_release) struct launch launch = {0};
    struct stack *stack = &launch.stack;
    int r = stack_open(stack, &call->layout, &call->error);

    if (r == 0)
        r = config_require_operator(stack->config, stack->settings.operator_name, &launch.who,
                                    &call->error);
    if (r == 0)
        r = gather_variables(&launch, call);
    if (r == 0)
        r = load_recipe(&launch, call);
    if (r == 0)
        r = engine_find_agent(&launch.container, &call->error);
    if (r == 0)
        r = choose_providers(&launch, call);
    return r != 0 ? r : start(&launch, call);
}

COMMAND(stack_run) = {
    .name = "stack run",
    .group = GROUP_SERVICES,
    .args = "-- CMD...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .summary = "Run a command in the agent's container, set up by its recipe",
    .details = "It gets the variables, arguments and settings that `tower run` would give it. The "
               "exit status is the command's.",
    .example = "sudo tower stack run -- claude",
    .flags =
        (const struct flag[]){
            {"workdir", "DIR", "The working folder, in the container (default: the image's)"},
            {"env", "NAME[=VALUE]", "Pass on or set a variable", .repeats = true},
            {"recipe", "NAME|FILE|none", "How to set the program up (default: by its name)"},
            {0},
        },
    .run = run,
};
