#include "cli/services/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "cli/base/command.h"
#include "cli/services/child.h"
#include "common/base/log.h"
#include "common/base/memory.h"

struct supervisor {
    sd_event *loop;
    const struct layout *layout;
    struct child children[CORE_SERVICE_COUNT];
    int notify_fd;
    struct rpc_peer *retiring; /* Whose leaving ends the supervisor. */
};

static int find_child(struct rpc_call *call, struct child **child)
{
    struct supervisor *supervisor = call->context;
    const char *name;
    int r = rpc_unpack(call, "{s:s}", "service", &name);

    if (r < 0)
        return r;
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++) {
        *child = &supervisor->children[each];
        if (strcmp(service_name(each), name) == 0)
            return 0;
    }
    return error_set_code(&call->error, EINVAL, "bad_params", "there is no service \"%s\"", name);
}

static int handle_start(struct rpc_call *call)
{
    struct child *child;
    int r = find_child(call, &child);

    return r < 0 ? r : child_start(child, call);
}

static int handle_stop(struct rpc_call *call)
{
    struct child *child;
    int r = find_child(call, &child);

    return r < 0 ? r : child_stop(child, call);
}

static int handle_status(struct rpc_call *call)
{
    const struct supervisor *supervisor = call->context;

    call->result = json_object();
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++)
        if (supervisor->children[each].state != CHILD_STOPPED)
            json_object_set_new(call->result, service_name(each),
                                child_describe(&supervisor->children[each]));
    return 0;
}

static int handle_retire(struct rpc_call *call)
{
    struct supervisor *supervisor = call->context;
    bool idle = true;

    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++)
        idle &= supervisor->children[each].state == CHILD_STOPPED;
    if (idle)
        supervisor->retiring = call->peer;
    call->result = json_pack("{s:b,s:i}", "retired", idle, "pid", getpid());
    return 0;
}

static void on_peer_close(void *context, struct rpc_peer *peer)
{
    struct supervisor *supervisor = context;

    if (peer == supervisor->retiring)
        sd_event_exit(supervisor->loop, 0);
}

/* Anyone may write to the socket. The kernel says who did. */
static bool receive_notice(struct supervisor *supervisor)
{
    char text[2048] = {0};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof(text) - 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    struct ucred sender;

    if (recvmsg(supervisor->notify_fd, &message, MSG_CMSG_CLOEXEC) < 0)
        return false;
    memcpy(&sender, control.space + CMSG_LEN(0), sizeof(sender));
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++)
        if (control.header.cmsg_type == SCM_CREDENTIALS && sender.pid > 0 &&
            sender.pid == supervisor->children[each].pid)
            child_notified(&supervisor->children[each], text);
    return true;
}

static void receive_notices(void *context)
{
    for (int budget = 1000; budget > 0 && receive_notice(context); budget--)
        ;
}

static int on_notice(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    (void)source, (void)fd, (void)events;
    receive_notices(userdata);
    return 0;
}

/* Services inherit nothing of the caller's environment but how to find the system's roots. */
static void set_environment(const char *notify_path)
{
    static const char *const kept[] = {"SSL_CERT_FILE", "SSL_CERT_DIR", "ASAN_OPTIONS",
                                       "TSAN_OPTIONS"};
    char *values[ARRAY_LEN(kept)];

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        values[i] = getenv(kept[i]); /* clearenv() leaves the strings themselves alone. */
    clearenv();
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        if (values[i])
            setenv(kept[i], values[i], true);
    setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", true);
    setenv("NOTIFY_SOCKET", notify_path, true);
}

static int listen_for_notices(struct supervisor *supervisor, struct sockaddr_un *address)
{
    /* sd_notify() wants an absolute path, and a service may not be able to cross DIR's parents. */
    snprintf(address->sun_path, sizeof(address->sun_path), "%s%s/notify.sock",
             supervisor->layout->dir ? "/proc/self/cwd/" : "", supervisor->layout->run);
    unlink(address->sun_path);
    set_environment(address->sun_path);

    int fd = supervisor->notify_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)address, sizeof(*address)) < 0 ||
        chmod(address->sun_path, 0666) < 0)
        return -errno;
    return sd_event_add_io(supervisor->loop, NULL, fd, EPOLLIN, on_notice, supervisor);
}

static int serve(struct supervisor *supervisor)
{
    static const struct rpc_method methods[] = {
        {"start", ROLE_ADMIN, handle_start},
        {"stop", ROLE_ADMIN, handle_stop},
        {"status", ROLE_ADMIN, handle_status},
        {"retire", ROLE_ADMIN, handle_retire},
        {0},
    };
    struct rpc_options options = {methods, supervisor, 4096, .on_close = on_peer_close};
    AUTO(rpc_server_free) struct rpc_server *server = rpc_server_new(supervisor->loop, &options);
    AUTO(free) char *own_socket = xasprintf("%s/supervisor.sock", supervisor->layout->run);
    struct sockaddr_un notify = {.sun_family = AF_UNIX};

    int r = listen_for_notices(supervisor, &notify);
    if (r >= 0)
        r = rpc_server_listen(server, SUPERVISOR_LISTEN_FD);
    if (r >= 0)
        r = sd_event_loop(supervisor->loop);
    unlink(notify.sun_path);
    unlink(own_socket);
    return r;
}

static int run_supervise(struct invocation *call)
{
    static struct supervisor supervisor;
    sigset_t blocked;

    /* SIGTERM is left to kill it; the services then get theirs from the kernel. */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGTERM, SIG_DFL);
    log_add_timestamps();

    if (fcntl(SUPERVISOR_LISTEN_FD, F_SETFD, FD_CLOEXEC) < 0)
        return usage_error(call, "only `tower up` starts the supervisor.");

    int r = layout_enter(&call->layout);
    if (r >= 0)
        r = sd_event_new(&supervisor.loop);
    supervisor.layout = &call->layout;
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++)
        supervisor.children[each] = (struct child){.service = each,
                                                   .layout = &call->layout,
                                                   .loop = supervisor.loop,
                                                   .own_log = !flag_given(call, "foreground"),
                                                   .before_reaping = receive_notices,
                                                   .context = &supervisor};
    if (r >= 0)
        r = serve(&supervisor);
    return r < 0 ? error_set(&call->error, -r, "the supervisor failed: %m") : 0;
}

COMMAND(supervise) = {
    .name = "supervise",
    .group = GROUP_HIDDEN,
    .summary = "Keep the services running, for `tower up`",
    .example = "sudo tower up",
    .flags = (const struct flag[]){{.name = "foreground", .help = "Keep no log files"}, {0}},
    .run = run_supervise,
};
