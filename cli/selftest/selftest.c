#include "cli/base/output.h"
#include "cli/selftest/assertions.h"

static void print_check(const char *claim, const char *problem)
{
    AUTO(buffer_release) struct buffer safe = {0};

    printf("   %s%s%s  %s\n", style_on(stdout, problem ? STYLE_BAD : STYLE_GOOD),
           problem ? "FAIL" : "ok  ", style_on(stdout, STYLE_PLAIN), claim);
    if (problem) {
        text_escape(&safe, slice_of(problem));
        printf("         %s\n", buffer_string(&safe));
    }
    fflush(stdout);
}

static bool run_checks(const struct assertion *assertion, struct selftest_stage *stage,
                       bool as_text, json_t *results)
{
    bool holds = true;

    for (const struct check *check = assertion->checks; check->claim; check++) {
        struct error error;
        const char *problem = check->run(stage, &error) < 0 ? error.message : NULL;

        holds &= !problem;
        json_array_append_new(results, json_pack("{s:s, s:b, s:o*}", "claim", check->claim, "ok",
                                                 !problem, "problem",
                                                 problem ? text_to_json(slice_of(problem)) : NULL));
        if (as_text)
            print_check(check->claim, problem);
    }
    return holds;
}

static int play(struct invocation *call, struct selftest_stage *stage)
{
    bool as_text = !flag_given(call, "json"), all_hold = true;
    AUTO(json_decref) json_t *results = json_array();

    for (const struct assertion *each = assertions; each->title; each++) {
        json_t *checks = json_array();

        if (as_text)
            printf("%s%td. %s%s\n", style_on(stdout, STYLE_BOLD), each - assertions + 1,
                   each->title, style_on(stdout, STYLE_PLAIN));
        bool holds = run_checks(each, stage, as_text, checks);
        all_hold &= holds;
        json_array_append_new(results, json_pack("{s:s, s:b, s:o}", "title", each->title, "ok",
                                                 holds, "checks", checks));
    }

    AUTO(json_decref)
    json_t *report = json_pack("{s:b, s:O}", "ok", all_hold, "assertions", results);
    if (!as_text)
        print_json(report);
    else if (all_hold)
        puts("\nAll four assertions hold on this host.");
    else
        puts("\nDo not rely on Tower here. `tower doctor` checks the host for causes.");
    return all_hold ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int selftest(struct invocation *call)
{
    if (!flag_given(call, "json"))
        puts("Starting a throwaway instance in private namespaces...\n");
    return stage_run(call, play);
}

COMMAND(selftest) = {
    .name = "selftest",
    .group = GROUP_OBSERVE,
    .summary = "Prove the four assertions on this host",
    .details =
        "Starts a throwaway instance and a test provider in private namespaces, and tries\n"
        "each assertion from inside `tower run`. It needs no network, TPM or configuration,\n"
        "touches no other instance, and leaves nothing behind. Exits 1 if a check fails.",
    .example = "sudo tower selftest",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = selftest,
};
