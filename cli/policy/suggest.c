#include "cli/audit/moment.h"
#include "cli/policy/ask.h"
#include "cli/policy/proposal.h"
#include "cli/policy/survey.h"

static void print_proposals(const struct invocation *call, const json_t *proposals,
                            const struct config *config)
{
    AUTO(buffer_release) struct buffer text = {0};

    if (print_unless_table(call, proposals, "# No recent refusal needs a new rule."))
        return;
    proposals_to_yaml(proposals, config, &text);
    printf("# The runtime chose these names. Add those that you trust to the lists in\n"
           "# tower.yaml, then run: sudo tower reload\n%s",
           buffer_string(&text));
}

static int run_suggest(struct invocation *call)
{
    const char *since_text = flag_value(call, "since") ?: "24h";
    const char *name = flag_value(call, "operator");
    AUTO(config_free) struct config *config = NULL;
    AUTO(json_decref) json_t *proposals = json_array();
    const struct operator_config *who;
    uint64_t since;
    int r;

    if (moment_parse(since_text, clock_realtime(), &since) < 0)
        return usage_error(call, "--since takes an age such as 30m, or a time such as "
                                 "\"2026-01-31 12:00\".");
    r = config_load_applied(&call->layout, &config, &call->error);
    if (r >= 0 && name)
        r = config_require_operator(config, name, &who, &call->error);
    if (r >= 0)
        r = survey_refusals(call, config, since, proposals);
    if (r < 0)
        return r;
    proposals_condense(proposals, config);
    print_proposals(call, proposals, config);
    return 0;
}

COMMAND(suggest) = {
    .name = "suggest",
    .group = GROUP_POLICY,
    .unprivileged = true,
    .summary = "Print the smallest rules that cover recent refusals",
    .details = "It changes nothing, and proposes no wildcard. A rule that opens a private address, "
               "drops the TLS check, or allows a git push, a server-side tool or a guarded path is "
               "printed as a comment.",
    .example = "tower suggest --operator default --since 1h",
    .flags =
        (const struct flag[]){
            OPERATOR_FILTER_FLAG,
            {.name = "since", .value = "TIME", .help = "An age or a time (default 24h)"},
            JSON_FLAG,
            {0},
        },
    .run = run_suggest,
};
