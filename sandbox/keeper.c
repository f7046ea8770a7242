#include "sandbox/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/config/missing_keys.h"
#include "common/files/file.h"
#include "common/files/tree.h"
#include "common/keys/root.h"
#include "common/net/socket.h"
#include "sandbox/life.h"
#include "sandbox/mounter.h"

#define PLANNING_LIMIT (10 * MINUTE)
#define LOG_PATIENCE (10 * SECOND)
#define BYTES_FOR_EACH_FILE 4096

/* Where development root keys lie, which the caller is to hide and cannot look up. */
static json_t *root_key_files(const struct layout *own)
{
    json_t *paths = json_array();
    struct layout system;

    layout_init(&system, "");
    for (int i = 0; i < (own->dir ? 2 : 1); i++) {
        AUTO(free) char *source_path = vault_source_path(i == 0 ? own : &system);
        AUTO(json_decref) json_t *source = json_load_file(source_path, 0, NULL);

        json_array_append(paths, json_object_get(source, "path"));
    }
    layout_release(&system);
    return paths;
}

static int open_run(struct visit *visit, struct life *life)
{
    struct call *call = &visit->call;
    struct kept_run *run = &life->run;
    bool closes_sockets;

    int r = config_choose_operator(visit->config, &visit->caller,
                                   json_text_at(call->params, "operator"), &life->lease.who,
                                   &call->error);
    if (r == 0)
        r = identity_choose(&visit->caller, json_object_get(call->params, "uid"), &run->user,
                            &call->error);
    if (r == 0)
        r = lease_ask(&life->lease, &closes_sockets, &call->error);
    if (r < 0)
        return r;

    /* Only what exists can be hidden, and root would write its logs through a link put there. */
    if (visit->layout->dir)
        folder_make(visit->layout->logs, 0700);
    call_answer(call,
                json_pack("{s:o,s:b,s:o,s:o*}", "groups", identity_groups(&run->user),
                          "closes_sockets", closes_sockets, "root_key_files",
                          root_key_files(visit->layout), "missing_keys",
                          missing_keys(visit->layout, visit->config, life->lease.who)),
                NULL);
    return 0;
}

/* The writable folders of the sandbox's own share one file system, and so one budget. */
static int make_file_systems(struct life *life, struct error *error)
{
    struct kept_run *run = &life->run;
    json_int_t size = json_number_at(life->lease.walls, "memory_folder_size");
    AUTO(free)
    char *options = xasprintf("mode=700,uid=%u,size=%lld,nr_inodes=%lld", run->user.uid, size,
                              size / BYTES_FOR_EACH_FILE);

    run->memory = tree_new("tmpfs", options, TREE_INERT);
    run->devpts =
        tree_new("devpts", "ptmxmode=666,mode=600,max=256", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    if (run->memory < 0 || run->devpts < 0)
        return error_set(error, errno, "cannot make the sandbox's file systems: %m");
    return 0;
}

static char *door_path(const struct life *life)
{
    return layout_keeper_socket(life->lease.layout, life->lease.sandbox);
}

static int open_links(struct life *life, int *control, int *sockets, struct error *error)
{
    AUTO(free) char *door = door_path(life);
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    life->signals = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
    if (life->signals < 0 || pipe2(life->over, O_CLOEXEC) < 0 ||
        packet_pair(control, &life->run.control) < 0 ||
        packet_pair(sockets, &life->run.sockets) < 0 ||
        packet_pair(&life->children, &life->run.keeper) < 0 ||
        fcntl(life->children, F_SETFL, O_NONBLOCK) < 0)
        return error_set(error, errno, "cannot make the run's sockets: %m");
    life->door = socket_listen_unix(door, 0600, -1, error);
    return life->door < 0 ? life->door : 0;
}

/* The program and the folders are the caller's words. */
static json_t *describe(const struct life *life, const json_t *params)
{
    uid_t uid = life->run.user.uid;
    AUTO(free) char *user = identity_name(uid);
    const char *home = json_text_at(params, "home");

    return json_pack("{s:o,s:I,s:o,s:o,s:o*}", "user", text_to_json(slice_of(user)), "uid",
                     (json_int_t)uid, "program",
                     text_to_json(slice_of(json_text_at(params, "program"))), "workdir",
                     text_to_json(slice_of(json_text_at(params, "workdir"))), "home",
                     home ? text_to_json(slice_of(home)) : NULL);
}

/* The guard comes first, so that it surveys the folder while the walls go up. */
static int start_run(struct visit *visit, struct life *life)
{
    struct call *call = &visit->call;
    struct error *error = &call->error;
    struct kept_run *run = &life->run;
    AUTO(close) int control = -1;
    AUTO(close) int sockets = -1;

    if (call->fds.count != 1 || fcntl(call->fds.fds[0], F_GET_SEALS) < 0)
        return error_set_code(error, EINVAL, "bad_params",
                              "run.start needs a blueprint in a memfd");
    run->blueprint = TAKE_FD(call->fds.fds[0]);

    int r = origin_read(&run->origin, &visit->caller, error)
                ?: guard_start(&life->guard, visit->guard_program, run, error)
                ?: lease_begin(&life->lease, run, describe(life, call->params), error)
                ?: make_file_systems(life, error)
                ?: open_links(life, &control, &sockets, error);
    if (r == 0 && (r = mounter_start(run, error)) < 0)
        guard_blame(&life->guard, error);
    if (r == 0 && identity_keep_only(NO_CAPABILITY) < 0)
        r = error_set(error, errno, "the run's keeper cannot drop its privileges: %m");
    if (r < 0)
        return r;

    const json_t *walls = life->lease.walls;
    call_answer(call,
                json_pack("{s:s,s:O,s:s,s:O*}", "sandbox", life->lease.sandbox, "gateway",
                          json_object_get(walls, "gateway"), "token", run->token, "warnings",
                          json_object_get(walls, "warnings")),
                FD_LIST(control, run->devpts, sockets));
    return 0;
}

/* Each end of a socket must have one holder, so that its closing is seen. */
static void close_childrens_ends(struct kept_run *run)
{
    int *const theirs[] = {&run->blueprint, &run->network, &run->fuse,  &run->orders,
                           &run->control,   &run->sockets, &run->keeper};

    for (size_t i = 0; i < ARRAY_LEN(theirs); i++)
        auto_close(theirs[i]);
    origin_release(&run->origin);
}

static json_t *limits_hit(const struct kept_run *run)
{
    struct statvfs memory;

    if (fstatvfs(run->memory, &memory) < 0 || memory.f_blocks == 0 ||
        (memory.f_bfree > 0 && memory.f_ffree > 0))
        return json_array();
    return json_pack("[{s:s,s:I}]", "limit", "tmp", "value",
                     (json_int_t)memory.f_blocks * (json_int_t)memory.f_frsize);
}

static json_t *end_run(struct life *life)
{
    const struct guard_process *guard = &life->guard;
    const char *failure = life->failure.message;
    int status = life->wait_status;
    int exit = *failure            ? EXIT_FAILURE
               : WIFEXITED(status) ? WEXITSTATUS(status)
                                   : 128 + WTERMSIG(status);
    const char *why = *failure ? failure : life->why;
    AUTO(json_decref)
    json_t *ending =
        json_pack("{s:i,s:O,s:b,s:o*,s:o}", "exit", exit, "hidden", guard->hidden,
                  "refused_user_namespaces", life->refused_user_namespaces, "why",
                  why ? text_to_json(slice_of(why)) : NULL, "limits", limits_hit(&life->run));
    bool logged = lease_log_disarmed(&life->lease, guard->disarmed, LOG_PATIENCE) == 0;
    json_t *report = lease_end(&life->lease, ending);

    if (!logged)
        json_array_append_new(json_object_get(report, "warnings"),
                              json_string("not all that was disarmed is in the audit log"));
    json_object_update_new(report,
                           json_pack("{s:O,s:I,s:b}", "disarmed", guard->disarmed, "notes_left_out",
                                     (json_int_t)guard->left_out, "failed", *failure != '\0'));
    return report;
}

int keeper_run(struct visit *visit)
{
    struct call *call = &visit->call;
    struct life life = {
        .run = {.origin = {-1, -1, -1},
                .blueprint = -1,
                .network = -1,
                .cgroup = -1,
                .memory = -1,
                .devpts = -1,
                .fuse = -1,
                .orders = -1,
                .control = -1,
                .sockets = -1,
                .keeper = -1},
        .lease = {visit->layout},
        .caller = call->line.channel.fd,
        .reaper = -1,
        .door = -1,
        .over = {-1, -1},
        .wait_status = W_EXITCODE(0, SIGKILL),
    };
    uint64_t usual_timeout = call->line.timeout;

    call->line.timeout = PLANNING_LIMIT;
    int r = open_run(visit, &life) ?: call_read(call, "run.start") ?: start_run(visit, &life);
    call->line.timeout = usual_timeout;
    close_childrens_ends(&life.run);
    if (!life.run.token)
        return r;

    if (r == 0)
        life_follow(&life);
    else
        life.failure = call->error;

    AUTO(free) char *door = door_path(&life);
    unlink(door);
    auto_close(&life.door); /* An agent that starts now must not wait for an answer. */

    AUTO(json_decref) json_t *report = end_run(&life);
    auto_close(&life.over[1]);
    if (r < 0)
        return r;
    if (call_read(call, "run.wait") == 0)
        call_answer(call, json_incref(report), NULL);

    /* The guard's end waits for the mounter to be reaped, which no other process is sure to do. */
    close_range(STDERR_FILENO + 1, ~0U, 0);
    while (wait(NULL) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}
