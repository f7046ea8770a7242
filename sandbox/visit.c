#include "sandbox/visit.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/tree.h"
#include "sandbox/identity.h"
#include "sandbox/keeper.h"
#include "sandbox/origin.h"

static int tell_status(struct visit *visit)
{
    call_answer(&visit->call, json_pack("{s:s}", "version", TOWER_VERSION), NULL);
    return 0;
}

/* Gives a read-only mount of a file that the caller has open. Opening it is up to their rights. */
static int protect_input(struct visit *visit)
{
    struct call *call = &visit->call;
    AUTO(origin_release) struct caller_origin origin;
    struct stat file;
    int r = origin_read(&origin, &visit->caller, &call->error);

    if (r < 0)
        return r;
    /* Before the file is looked at: one from a file system of the caller's own is refused here. */
    AUTO(close)
    int tree = call->fds.count != 1 || origin_enter(&origin) < 0
                   ? -1
                   : tree_copy(call->fds.fds[0], TREE_READ_ONLY);
    if (tree < 0 || fstat(tree, &file) < 0 || !S_ISREG(file.st_mode))
        return error_set(&call->error, EINVAL, "that is no plain file which can be mounted");
    call_answer(call, NULL, FD_LIST(tree));
    return 0;
}

static bool owns_run(const struct visit *visit, const json_t *run)
{
    return visit->caller.uid == 0 || visit->caller.uid == json_number_at(run, "uid");
}

static bool may_stop(const struct visit *visit, const json_t *run)
{
    return owns_run(visit, run) || user_list_has(&visit->config->admins, &visit->caller);
}

static bool may_exec(const struct visit *visit, const json_t *run)
{
    const struct operator_config *who =
        config_operator(visit->config, slice_of(json_text_at(run, "operator")));

    return owns_run(visit, run) && who && operator_serves(who, &visit->caller);
}

/* The keeper trusts whoever can reach its socket, so all checks are made on this side. */
static int ask_keeper(const char *socket, const char *method, json_t *params, json_t **result,
                      struct fd_list *fds, struct error *error)
{
    AUTO(rpc_close) struct rpc_client keeper = RPC_CLIENT_CLOSED;
    AUTO(json_decref) json_t *owned = params;

    return rpc_connect_path(&keeper, socket, "the run's keeper", error)
               ?: rpc_call_with_fds(&keeper, method, json_incref(owned), NULL, result, fds, error);
}

/* Among the runs that the caller may stop: to a user, those of others do not exist. */
static int find_run(struct visit *visit, json_t **found, char **socket)
{
    struct error *error = &visit->call.error;
    const char *prefix = json_text_at(visit->call.params, "run") ?: "";
    AUTO(free) char *pattern = xasprintf("%s/%s*.sock", visit->layout->keepers, prefix);
    glob_t sockets = {0};
    size_t count = 0;

    if (*prefix && !prefix[strspn(prefix, "0123456789abcdef")])
        glob(pattern, 0, NULL, &sockets);
    for (size_t i = 0; i < sockets.gl_pathc; i++) {
        AUTO(json_decref) json_t *run = NULL;

        if (ask_keeper(sockets.gl_pathv[i], "describe", NULL, &run, NULL, error) == 0 &&
            may_stop(visit, run) && count++ == 0) {
            *found = TAKE_PTR(run);
            *socket = xstrdup(sockets.gl_pathv[i]);
        }
    }
    globfree(&sockets);
    if (count == 0)
        return error_set_code(error, ENOENT, "not_found",
                              "no run of yours is called %.40s now. `tower ps` lists them.",
                              prefix);
    if (count > 1)
        return error_set_code(error, EINVAL, "ambiguous",
                              "%zu runs start with %s. Give more of the id; `tower ps` lists them.",
                              count, prefix);
    return 0;
}

static int pass_to_keeper(struct visit *visit)
{
    struct call *call = &visit->call;
    AUTO(json_decref) json_t *run = NULL;
    AUTO(free) char *socket = NULL;
    AUTO(free) char *name = identity_name(visit->caller.uid);
    AUTO(fd_list_close) struct fd_list fds = {0};
    int r = find_run(visit, &run, &socket);

    if (r < 0)
        return r;
    if (strcmp(call->method, "run.exec") == 0 && !may_exec(visit, run))
        return error_set_code(&call->error, EPERM, "forbidden",
                              "only root, and a run's own user while its operator lists them, may "
                              "start a command in it. You may still `tower stop` it.");

    /* Root says who called sudo. */
    const char *by = visit->caller.uid == 0 ? json_text_at(call->params, "actor") : NULL;
    r = ask_keeper(socket, call->method,
                   json_pack("{s:o}", "by", text_to_json(slice_of(by ?: name))), NULL, &fds,
                   &call->error);
    if (r == 0)
        call_answer(call, TAKE_PTR(run), &fds);
    return r;
}

/* Each answers its request, or gives an error. docs/architecture.md describes them. */
static const struct {
    const char *method;
    int (*serve)(struct visit *visit);
} requests[] = {
    {"run.open", keeper_run},         {"run.exec", pass_to_keeper}, {"run.stop", pass_to_keeper},
    {"input.protect", protect_input}, {"status", tell_status},
};

static int dispatch(struct visit *visit)
{
    for (size_t i = 0; i < ARRAY_LEN(requests); i++)
        if (strcmp(visit->call.method, requests[i].method) == 0)
            return requests[i].serve(visit);
    return error_set_code(&visit->call.error, EINVAL, "unknown_method", "there is no method %.40s",
                          visit->call.method);
}

void visit_serve(struct visit *visit)
{
    if (call_read(&visit->call, NULL) < 0 || dispatch(visit) < 0)
        call_refuse(&visit->call);
    call_close(&visit->call);
}
