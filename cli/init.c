#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>

#include "cli/base/advice.h"
#include "cli/base/command.h"
#include "cli/vault/enrol.h"
#include "common/base/memory.h"
#include "common/files/file.h"

static const char starter[] =
    "# What is not listed here is denied. `tower check` validates this file, and\n"
    "# `tower reload` applies it.\n"
    "version: 1\n"
    "\n"
    "# Who may grant, approve, revoke and read the whole log without sudo: names, or \"@GROUP\".\n"
    "admins: [%s]\n"
    "\n"
    "gateway:\n"
    "  listen: 127.0.0.1:8470\n"
    "\n"
    "# APIs that get a credential added. Store each with `tower secret set NAME`.\n"
    "providers:\n"
    "  anthropic: {preset: anthropic}\n"
    "  claude-subscription: {preset: claude-subscription}\n"
    "  openai: {preset: openai}\n"
    "  gemini: {preset: gemini}\n"
    "  # git: {preset: github-git}\n"
    "  # internal:\n"
    "  #   url: https://api.example.com/v2\n"
    "  #   inject: {header: Authorization, format: \"Bearer {secret}\"}\n"
    "\n"
    "# What an agent may reach.\n"
    "profiles:\n"
    "  coding:\n"
    "    providers:\n"
    "      - anthropic\n"
    "      - claude-subscription\n"
    "      - openai\n"
    "      - gemini\n"
    "      # - {name: git, push: [OWNER/REPOSITORY]}\n"
    "      # - {name: internal, methods: [GET], paths: [\"/items/**\"]}\n"
    "    # Hosts that it may tunnel to, with no credential added.\n"
    "    connect:\n"
    "      # - github.com\n"
    "      # - \"*.example.org\"\n"
    "      # - {host: localhost, port: 5432, private: true, tls: false}\n"
    "    # ask: true  # A connection to any other host waits for your answer.\n"
    "    # limits: {requests_per_minute: 600, tokens_per_day: 2000000}\n"
    "\n"
    "# On whose behalf it acts. `company` and `tenant_user` choose the vault's key.\n"
    "# In the `sandbox` environment, provider calls get a synthetic reply and never leave.\n"
    "# `users` may run as the operator without sudo, and see its runs, rows and usage.\n"
    "operators:\n"
    "  default: {company: local, tenant_user: default, agent_profile: coding,\n"
    "            environment: production, users: [%s]}\n"
    "  trial: {company: local, tenant_user: trial, agent_profile: coding,\n"
    "          environment: sandbox, users: [%s]}\n";

/* Who called sudo, as YAML; empty for root itself. */
static char *sudo_caller(void)
{
    uint64_t uid = 0;

    if (text_parse_uint(slice_of(getenv("SUDO_UID")), UINT32_MAX, &uid) < 0 || uid == 0)
        return xstrdup("");

    const struct passwd *user = getpwuid(uid);
    AUTO(json_decref) json_t *name = user ? json_string(user->pw_name) : NULL;
    return name ? json_dumps(name, JSON_ENCODE_ANY) : xasprintf("%ju", (uintmax_t)uid);
}

static int write_starter(const char *path, const char *caller)
{
    AUTO(buffer_release) struct buffer text = {0};

    buffer_printf(&text, starter, caller, caller, caller);
    return file_create(path, buffer_slice(&text), 0644);
}

static void print_next_steps(const struct layout *layout, bool kept, const char *caller)
{
    AUTO(buffer_release) struct buffer steps = {0};
    bool listed = !kept && *caller;

    printf("%s %s.\n", kept ? "Kept" : "Wrote", layout->config);
    if (listed)
        printf("It lists %s under `admins` and each operator's `users`, so your runs need no "
               "sudo.\n",
               caller);
    else
        puts("To let someone run without sudo, add their name to an operator's `users` there, and "
             "to\n`admins` if they may also grant and approve.");

    ADVISE(&steps, layout, NULL, NEEDS_ROOT, "up", "--detach");
    buffer_printf(&steps, "\n  ");
    ADVISE(&steps, layout, NULL, NEEDS_ROOT, "secret", "set", "anthropic", "--operator", "default");
    buffer_printf(&steps, "\n  ");
    ADVISE(&steps, layout, NULL, listed ? NEEDS_NOTHING : NEEDS_ROOT, "run", "--", "COMMAND");
    printf("Next:\n  %s\n", buffer_string(&steps));
}

static int run_init(struct invocation *call)
{
    const struct layout *layout = &call->layout;
    AUTO(free) char *config_copy = xstrdup(layout->config);
    const char *folder = dirname(config_copy);
    AUTO(free) char *caller = sudo_caller();
    bool had_folder = access(folder, F_OK) == 0;

    /* Of two at once, the one that fails must not clear away the other's vault. */
    AUTO(close) int lock = folder_make(folder, 0755) ?: folder_lock(folder);
    if (lock < 0)
        return error_set(&call->error, -lock, "cannot make %s: %m", layout->config);

    /* The key comes last, since its recovery key is shown only once. */
    bool had_config = access(layout->config, F_OK) == 0;
    int r = had_config ? 0 : write_starter(layout->config, caller);
    if (r < 0)
        r = error_set(&call->error, -r, "cannot make %s: %m", layout->config);
    else
        r = vault_enrol(
            call, (struct key_flags){flag_value(call, "tpm"), flag_value(call, "dev-root-file"),
                                     flag_value(call, "pcrs"), flag_value(call, "pcr-key")});

    if (r < 0) {
        if (!had_folder && !had_config)
            folder_remove(folder);
        else if (!had_config)
            unlink(layout->config);
        return r;
    }
    print_next_steps(layout, had_config, caller);
    return 0;
}

COMMAND(init) = {
    .name = "init",
    .group = GROUP_SERVICES,
    .summary = "Make the root key and a starter configuration",
    .details =
        "The root key is sealed in this machine's TPM. Whoever called sudo is listed in `admins` "
        "and in each operator's `users`. Nothing is ever overwritten: a "
        "configuration that is already there is kept, and a root key is an error.",
    .example = "sudo tower init\nsudo tower --dir ./lab init --dev-root-file ./lab.key",
    .flags =
        (const struct flag[]){
            {"tpm", "TCTI", "Another TPM, such as swtpm:path=/run/swtpm.sock"},
            {"pcrs", "LIST", "The PCRs to seal against, such as 7+11 (default: 7)"},
            {"pcr-key", "FILE", "Open only on a system whose PCR 11 this public key has signed"},
            {"dev-root-file", "FILE",
             "Keep the root key in FILE, as 64 hex digits; made if absent. Not for production"},
            {0},
        },
    .run = run_init,
};
