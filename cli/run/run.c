/* `tower run`: three processes, of which only the first is root and outside the walls.
 *
 *   tower run (job.c)  <== socket ==>  process 1 (reaper.c)  --fork-->  the command
 */
#include "cli/run/job.h"
#include "cli/run/lease.h"
#include "cli/run/plan.h"
#include "cli/run/summary.h"
#include "common/log.h"
#include "common/memory.h"

static bool workdir_is(const struct plan *plan, enum share_mode mode)
{
    const struct share *share = view_find(&plan->view, plan->view.workdir);

    return share && share->mode == mode;
}

static bool workdir_refuses_writes(const struct plan *plan)
{
    return workdir_is(plan, SHARE_WRITE) && !account_may(&plan->account, plan->view.workdir, W_OK);
}

static void explain_workdir(const struct plan *plan, const char *trouble)
{
    log_warning("%s may not %s. Run as a user who may (--user), or work in a folder that %s owns",
                plan->account.name, trouble, plan->account.name);
}

static int run_leased(struct invocation *call, struct plan *plan, const struct lease *lease,
                      struct job *job)
{
    AUTO(environment_release) struct environment environment = {0};
    AUTO(close) int devpts = mounts_new_devpts(&call->error);

    if (devpts < 0)
        return devpts;
    plan_environment(plan, &(struct runtime_access){lease->gateway, lease->token}, &environment);

    struct reaper_plan inside = {
        .files = {&plan->view, &plan->account, buffer_string(&plan->hosts), lease->token, devpts},
        .network = lease->network,
        .cgroup = lease->cgroup,
        .streams = job->streams.inside,
        .arguments = call->args,
        .variables = environment.entries,
        .not_found_hint = plan->not_found_hint,
    };
    int status = terminal_open(&job->terminal, devpts, &call->error);
    if (status == 0)
        status = job_catch_signals(job, &inside.callers_mask, &call->error);
    if (status == 0)
        status = reaper_start(&job->reaper, &inside, &call->error);
    streams_hand_over(&job->streams);
    if (status == 0)
        status = job_follow(job, &call->error);
    terminal_close(&job->terminal);
    return status;
}

static int run_planned(struct invocation *call, struct plan *plan, struct job *job)
{
    struct lease lease;
    int status = lease_begin(&lease, &call->layout, plan->who->name, &call->error);
    AUTO(free) char *sandbox = xstrdup(lease.sandbox ? lease.sandbox : "");

    if (status < 0)
        error_prefix(&call->error, "%s was not started", call->args[0]);
    else
        status = run_leased(call, plan, &lease, job);

    AUTO(json_decref) json_t *findings = lease_end(&lease);
    reaper_stop(&job->reaper);
    if (!flag_given(call, "quiet"))
        summary_print(stderr, findings,
                      &(struct summary_context){&call->layout, plan->who, sandbox, plan->config});
    return status;
}

static int run_job(struct invocation *call, struct job *job)
{
    AUTO(plan_release) struct plan plan = {0};
    bool talkative = !flag_given(call, "quiet");
    int status = plan_make(&plan, call);

    if (status < 0)
        return status;
    if (talkative && workdir_is(&plan, SHARE_EMPTY))
        explain_workdir(&plan, "enter the working folder, so the command finds it empty");

    status = streams_open(&job->streams, &call->error);
    if (status == 0)
        status = run_planned(call, &plan, job);
    streams_close(&job->streams);

    if (talkative && status == 0 && job->wait_status != 0 && workdir_refuses_writes(&plan))
        explain_workdir(&plan, "write to the working folder, in case the command needed to");
    return status;
}

static int run(struct invocation *call)
{
    AUTO(free) struct job *job = NEW(struct job);

    job->reaper.socket = job->signals = -1;
    int status = run_job(call, job);
    auto_close(&job->signals);
    return status < 0 ? status : job_mirror_end(job);
}

COMMAND(run) = {
    .name = "run",
    .group = GROUP_RUN,
    .args = "-- CMD...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .summary = "Run a command that can reach only the gateway",
    .details = "The command runs unprivileged, with a token made for this run. It sees the\n"
               "system's folders read-only, the working folder writable, and a private home, /tmp\n"
               "and /run. Its environment is clean. Afterwards, whatever was refused is listed\n"
               "with its fix. The exit status is the command's.",
    .example = "sudo tower run --ro ~/.gitconfig -- curl https://github.com",
    .flags =
        (const struct flag[]){
            {"operator", "NAME",
             "Whose policy and keys apply (default: `default`, or the only one)"},
            {"user", "USER", "Run as this user (default: who called sudo, else nobody)"},
            {"workdir", "DIR", "The working folder (default: the current one)"},
            {"ro", "PATH", "Also share this folder or file, read-only", .repeats = true},
            {"rw", "PATH", "Also share this folder or file, writable", .repeats = true},
            {"env", "NAME[=VALUE]", "Pass on or set a variable", .repeats = true},
            {"quiet", NULL, "Print no summary or advice"},
            {0},
        },
    .run = run,
};
