/* `tower exec` and `tower stop`: the ways into a run that is under way. */
#include <stdio.h>

#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/run/job.h"
#include "cli/run/variables.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/ipc/packet.h"
#include "common/ipc/rpc.h"

static int ask_about_run(struct invocation *call, const char *method, json_t **run,
                         struct fd_list *fds)
{
    AUTO(rpc_close) struct rpc_client service = RPC_CLIENT_CLOSED;

    return rpc_connect(&service, &call->layout, SERVICE_SANDBOX, &call->error)
               ?: rpc_call_with_fds(&service, method,
                                    json_pack("{s:o,s:s}", "run",
                                              text_to_json(slice_of(call->args[0])), "actor",
                                              admin_actor()),
                                    NULL, run, fds, &call->error);
}

static int become_user_of(const json_t *run, struct error *error)
{
    AUTO(free) char *uid = xasprintf("%lld", json_number_at(run, "uid"));
    AUTO(account_release) struct user_account account = {0};

    return account_choose(uid, &account, error)
               ?: account_join_groups(&account, error) ?: account_become(&account, error);
}

static int exec_job(struct invocation *call, struct shell_job *job, char **arguments)
{
    AUTO(environment_release) struct environment terminal = {0};
    AUTO(fd_list_close) struct fd_list fds = {{-1, -1}};
    AUTO(json_decref) json_t *run = NULL;
    int status = streams_open(&job->streams, &call->layout, &call->error)
                     ?: ask_about_run(call, "run.exec", &run, &fds)
                     ?: become_user_of(run, &call->error);

    if (status < 0)
        return status;
    variables_add_terminal(&terminal);
    job->link = TAKE_FD(fds.fds[0]);
    status =
        job_run(job, fds.fds[1], &(struct job_words){arguments, terminal.entries}, &call->error);
    if (status == 0 && job->cut_off)
        log_error("run %s has ended, and %s with it", json_text_at(run, "sandbox"), arguments[0]);
    return status;
}

static int run_exec(struct invocation *call)
{
    char **arguments = call->args + 1 + (strcmp(call->args[1], "--") == 0);

    if (!*arguments)
        return usage_error(call, "name a command after the --.");

    AUTO(free) struct shell_job *job = job_new();
    int status = exec_job(call, job, arguments);
    job_close(job);
    return status < 0 ? status : job_mirror_end(job);
}

COMMAND(exec) = {
    .name = "exec",
    .group = GROUP_RUN,
    .args = "ID -- CMD...",
    .min_args = 2,
    .max_args = ANY_NUMBER,
    .args_end_flags = true,
    .unprivileged = true,
    .summary = "Start a second command in a run",
    .details =
        "It has the run's files, variables, working folder and walls, and ends with the run\n"
        "at the latest. `tower ps` lists the IDs; the start of one will do. The exit status\n"
        "is the command's.",
    .example = "tower exec 5d0c -- bash",
    .run = run_exec,
};

static int run_stop(struct invocation *call)
{
    AUTO(fd_list_close) struct fd_list fds = {{-1}};
    AUTO(json_decref) json_t *run = NULL;
    int status = ask_about_run(call, "run.stop", &run, &fds);
    char nothing;

    if (status < 0)
        return status;
    /* A pipe that is closed once the run's row is written. */
    if (read(fds.fds[0], &nothing, 1) < 0)
        return error_set(&call->error, errno, "cannot wait for the run to end: %m");
    printf("Stopped %s.\n", json_text_at(run, "sandbox"));
    return 0;
}

COMMAND(stop) = {
    .name = "stop",
    .group = GROUP_RUN,
    .args = "ID",
    .min_args = 1,
    .max_args = 1,
    .unprivileged = true,
    .summary = "End a run",
    .details =
        "Its processes get SIGTERM, and are killed five seconds later. `tower ps` lists the\n"
        "IDs; the start of one will do. Root and `admins` may stop anyone's run.",
    .example = "tower stop 5d0c",
    .run = run_stop,
};
