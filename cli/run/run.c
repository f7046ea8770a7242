/* `tower run`. It runs as the user: it plans the run, has the sandbox service (sandbox/main.c) make
 * it, and stands in for the command at the caller's terminal.
 *
 *   tower run (job.c)  <== link ==>  process 1 of the sandbox  --fork-->  the command
 */
#include "cli/home/elsewhere.h"
#include "cli/recipe/apply.h"
#include "cli/run/blueprint.h"
#include "cli/run/job.h"
#include "cli/runs/summary.h"
#include "common/base/log.h"
#include "common/base/memory.h"

static bool workdir_is(const struct plan *plan, enum share_mode mode)
{
    const struct share *share = view_find(&plan->view, plan->view.workdir);

    return share && share->mode == mode;
}

static bool workdir_refuses_writes(const struct plan *plan)
{
    return workdir_is(plan, SHARE_WRITE) &&
           !account_may_path(&plan->account, plan->view.workdir, W_OK);
}

static void explain_workdir(const struct plan *plan, const char *trouble)
{
    log_warning("%s may not %s. Work in a folder that %s owns, or have root run it as a user who "
                "may (--user)",
                plan->account.name, trouble, plan->account.name);
}

static void print_warnings(const json_t *reply)
{
    const json_t *warning;
    size_t index;

    json_array_foreach(json_object_get(reply, "warnings"), index, warning)
        log_warning("%s", json_string_value(warning));
}

static int start_run(struct invocation *call, struct plan *plan)
{
    AUTO(close) int blueprint = blueprint_write(plan, &call->error);
    int status = blueprint < 0 ? blueprint
                               : lease_start(&plan->lease, blueprint, call->args[0],
                                             plan->view.workdir, plan->home.source, &call->error);

    if (status < 0)
        error_prefix(&call->error, "%s was not started", call->args[0]);
    print_warnings(plan->lease.started);
    return status;
}

static int run_command(struct invocation *call, struct plan *plan, struct shell_job *job)
{
    AUTO(environment_release) struct environment environment = {0};
    const json_t *started = plan->lease.started;
    struct runtime_access access = {json_text_at(started, "gateway"),
                                    json_text_at(started, "token"), .is_run = true};
    AUTO(words_free) char **words = recipe_command(&plan->recipe, &access, call->args);

    if (relay_start(&plan->relay, plan->lease.sockets, access.gateway, &call->error) < 0)
        return -ECHILD;
    auto_close(&plan->lease.sockets);
    plan_environment(plan, &access, &environment);
    job->link = TAKE_FD(plan->lease.link);
    return job_run(job, plan->lease.devpts,
                   &(struct job_words){words, environment.entries, plan->not_found_hint},
                   &call->error);
}

static void print_summary(struct invocation *call, const struct plan *plan, json_t *report)
{
    json_t *unasked = json_array();

    for (size_t i = 0; i < plan->recipe.unasked.count; i++)
        json_array_append_new(unasked, json_string(plan->recipe.unasked.items[i]));
    json_object_set_new(report, "unasked", unasked);
    json_object_set_new(report, "kept_elsewhere",
                        home_list_written(&plan->home, &plan->rules, plan->home_filled));
    summary_print(stderr, report,
                  &(struct summary_context){&call->layout, plan->who,
                                            json_text_at(report, "sandbox"), plan->config});
}

/* The service finishes up whether or not anyone waits, so a signal may cut this short. */
static int finish_run(struct invocation *call, struct plan *plan, struct shell_job *job)
{
    AUTO(json_decref) json_t *report = NULL;
    struct error error;
    int status;

    do
        status = lease_await_report(&plan->lease, job->signals, &report, &error);
    while (status == -EINTR && !job_hear_signal(job));
    if (status < 0 && status != -EINTR)
        log_warning("the run's keeper is gone, so there is no summary. `tower show %s` has what "
                    "the log knows",
                    json_text_at(plan->lease.started, "sandbox"));
    if (status < 0)
        return 0;

    const char *why = json_text_at(report, "why");
    print_warnings(report);
    if (!flag_given(call, "quiet"))
        print_summary(call, plan, report);
    if (json_is_true(json_object_get(report, "failed")))
        return error_set(&call->error, ECANCELED, "%s", why);
    if (why)
        log_info("the run was %s", why);
    return 0;
}

static int run_job(struct invocation *call, struct shell_job *job)
{
    AUTO(plan_release) struct plan plan = {0};
    bool talkative = !flag_given(call, "quiet");
    int status = plan_make(&plan, call);

    if (status < 0)
        return status;
    if (talkative && workdir_is(&plan, SHARE_EMPTY))
        explain_workdir(&plan, "enter the working folder, so the command finds it empty");

    status = start_run(call, &plan) ?: run_command(call, &plan, job) ?: finish_run(call, &plan, job);
    if (talkative && status == 0 && job->wait_status != 0 && workdir_refuses_writes(&plan))
        explain_workdir(&plan, "write to the working folder, in case the command needed to");
    return status;
}

static int run(struct invocation *call)
{
    AUTO(free) struct shell_job *job = job_new();
    int status = streams_open(&job->streams, &call->layout, &call->error) ?: run_job(call, job);

    job_close(job);
    return status < 0 ? status : job_mirror_end(job);
}

COMMAND(run) = {
    .name = "run",
    .group = GROUP_RUN,
    .args = "-- CMD...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .unprivileged = true,
    .summary = "Run a command that can reach only the gateway",
    .details = "The command runs unprivileged, with a token made for this run. It sees the\n"
               "system's folders, its own install and your toolchains read-only, the working\n"
               "folder writable, a home of its own that is kept, and a private /tmp and /run.\n"
               "Its environment is clean. Afterwards, whatever was refused is listed with its\n"
               "fix. The exit status is the command's. Flags can be saved in\n"
               "~/.config/tower/run.yaml.",
    .example = "tower run --ro ~/notes -- make test",
    .flags =
        (const struct flag[]){
            {"operator", "NAME",
             "Whose policy and keys apply (default: `default`, or the only one)"},
            {"user", "USER", "For root: run as this user (default: who called sudo, else nobody)"},
            {"workdir", "DIR", "The working folder (default: the current one)"},
            {"ro", "PATH", "Also share this folder or file, read-only", .repeats = true},
            {"rw", "PATH", "Also share this folder or file, writable", .repeats = true},
            {"hide", "PATH", "Hide this folder or file, which lies in a shared one",
             .repeats = true},
            {"device", "PATH", "Share a device, such as a GPU, or a folder of them",
             .repeats = true},
            {"publish", "[HOST_PORT:]PORT", "Let the host's loopback reach this port of the run",
             .repeats = true},
            {"env", "NAME[=VALUE]", "Pass on or set a variable", .repeats = true},
            {"recipe", "NAME|FILE|none", "How to set the program up (default: by its name)"},
            {"home", "DIR|none", "Its home (default: one kept for this operator and project)"},
            {"quiet", NULL, "Print no summary or advice"},
            {0},
        },
    .run = run,
};
