/* tower-gateway: the only program with a way out. docs/gateway.md describes it. */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/service.h"
#include "common/keys/keyfile.h"
#include "common/net/socket.h"
#include "gateway/links/spool.h"
#include "gateway/server/control.h"
#include "gateway/server/listener.h"
#include "gateway/server/worker.h"
#include "gateway/shared/snapshot.h"
#include "gateway/upstream/token_cache.h"

static const char usage[] =
    "Usage: tower-gateway [OPTION]...\n"
    "Serves a runtime's provider calls, region API calls and tunnels. `tower up` starts it.\n"
    "\n"
    "  --dir DIR                 the instance's folder (default: TOWER_DIR, or the system's)\n"
    "  --listen ADDR:PORT        listen here instead of at gateway.listen\n"
    "  --capture                 serve the stack's containers: know each by its address, and\n"
    "                            answer its lookups on port 53 of that address\n"
    "  --governor ADDR:PORT      reach the governor over TCP instead of its UNIX socket\n"
    "  --governor-key-file FILE  the gateway's key for that (default: the systemd credential\n"
    "                            governor-key)\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  tower-gateway --governor 10.0.1.2:8472 --governor-key-file /run/keys/gateway\n";

struct arguments {
    const char *dir, *listen, *governor, *key_file;
    bool captures;
};

DEFINE_AUTO(sd_event *, sd_event_unref)

static _Noreturn void exit_with_usage_error(const char *message)
{
    if (message)
        fprintf(stderr, "tower-gateway: %s\n", message);
    fputs("See `tower-gateway --help`.\n", stderr);
    exit(2);
}

static struct arguments parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'd'},
        {"listen", required_argument, NULL, 'l'},
        {"capture", no_argument, NULL, 'c'},
        {"governor", required_argument, NULL, 'g'},
        {"governor-key-file", required_argument, NULL, 'k'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    struct arguments given = {0};

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'd':
            given.dir = optarg;
            break;
        case 'l':
            given.listen = optarg;
            break;
        case 'c':
            given.captures = true;
            break;
        case 'g':
            given.governor = optarg;
            break;
        case 'k':
            given.key_file = optarg;
            break;
        case 'h':
        case 'v':
            fputs(option == 'h' ? usage : "tower-gateway " TOWER_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        default:
            exit_with_usage_error(NULL);
        }
    }
    if (optind < argc)
        exit_with_usage_error("it takes options only");
    if (given.key_file && !given.governor)
        exit_with_usage_error("--governor-key-file goes with --governor ADDR:PORT");
    return given;
}

static int apply_arguments(struct control *control, const struct arguments *given,
                           struct secret **key, struct error *error)
{
    AUTO(free) char *key_file = keyfile_locate(given->key_file, "governor-key");

    control->serves_links = given->captures;
    if (given->listen && socket_address_parse(given->listen, &control->listen_override, error) < 0)
        exit_with_usage_error(error->message);
    if (!given->governor)
        return 0;
    if (socket_address_parse(given->governor, &control->governor.tcp, error) < 0)
        exit_with_usage_error(error->message);
    if (!key_file)
        exit_with_usage_error("--governor needs --governor-key-file FILE");

    int status = keyfile_read_hex(key_file, key, error);

    control->governor.key = (struct role_key){ROLE_GATEWAY, *key};
    return status;
}

/* While still root: the port may be a low one, and a mark takes a capability. */
static int open_sockets(struct control *control, struct rpc_server *server, struct error *error)
{
    const struct gateway_config *config = &snapshot_current()->config->gateway;
    int mark = GATEWAY_SOCKET_MARK;
    int fd = socket_listen_unix(control->layout.socket_of[SERVICE_GATEWAY], 0666, -1, error);

    if (fd < 0)
        return fd;
    if ((fd = rpc_server_listen(server, fd)) < 0)
        return error_set(error, -fd, "cannot serve the control socket: %m");
    if ((fd = socket_listen_tcp(&config->listen, "gateway.listen", error)) < 0)
        return fd;
    if (setsockopt(fd, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) < 0)
        log_info("gateway.listen is not marked (%s), so only pinned containers can reach it",
                 strerror(errno));

    struct in6_addr ip = socket_address_ip(&config->listen);
    union socket_address resolver = socket_address_of(&ip, RESOLVER_PORT);
    int doors[DOOR_COUNT] = {fd, -1, -1, -1};

    if (control->serves_links && (doors[DOOR_RESOLVER] = socket_bind_udp(&resolver, error)) < 0) {
        close(fd);
        return doors[DOOR_RESOLVER];
    }
    return listener_add(control->loop, "", NULL, doors, error);
}

static int confine(struct error *error)
{
    static const char *const calls[] = {
        "socket", "bind", "splice", "rt_sigtimedwait", FILE_REPLACE_SYSCALLS, "ftruncate", NULL};

    return service_drop_privileges(SERVICE_GATEWAY, error) ?: service_filter_syscalls(calls, error);
}

static int serve(struct control *control, struct error *error)
{
    AUTO(rpc_server_free) struct rpc_server *server = control_server_new(control);
    AUTO(free) char *spool = xasprintf("%s/spool", control->layout.state_of[SERVICE_GATEWAY]);
    int status = control_load(control, error)
                     ?: open_sockets(control, server, error)
                     ?: spool_open(spool, error)
                     ?: confine(error)
                     ?: workers_start(snapshot_current()->config->gateway.workers, &control->governor,
                                      &control->vault, error)
                     ?: service_run(control->loop, error);

    config_follower_free(control->follower);
    listeners_close();
    return status;
}

/* A second signal ends the wait. */
static void let_calls_finish(void)
{
    uint64_t deadline = clock_monotonic() + snapshot_current()->config->gateway.stop_timeout;
    const struct timespec step = {.tv_nsec = 5 * MSEC * 1000};
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    workers_finish();
    while (origin_connections_in_all() && clock_monotonic() < deadline &&
           sigtimedwait(&ending, NULL, &step) < 0)
        continue;
}

static int run(const struct arguments *given, struct error *error)
{
    AUTO(secret_free) struct secret *key = NULL;
    AUTO(sd_event_unref) sd_event *loop = NULL;
    struct control control = {0};
    int status = apply_arguments(&control, given, &key, error);

    layout_init(&control.layout, given->dir);
    if (status == 0)
        status = service_prepare(SERVICE_GATEWAY, &control.layout, error);
    if (status == 0 && (status = sd_event_new(&loop)) < 0)
        status = error_set(error, -status, "cannot make an event loop: %m");
    if (status >= 0) {
        control.loop = loop;
        control.governor.path = given->governor ? NULL : control.layout.verdict_socket;
        control.vault.path = control.layout.socket_of[SERVICE_VAULTD];
        status = serve(&control, error);
    }
    if (status == 0)
        let_calls_finish();
    workers_stop();
    spool_close();
    token_cache_clear();
    shares_release();
    snapshot_publish(NULL);
    snapshot_leave_thread();
    layout_release(&control.layout);
    return status;
}

int main(int argc, char **argv)
{
    struct arguments given = parse_arguments(argc, argv);
    struct error error;

    secret_wipe_json();
    /* OpenSSL frees and takes its record buffers with each request. At the top of the heap, the
     * default threshold would turn that into system calls and page faults. */
    mallopt(M_TRIM_THRESHOLD, 4 * 1024 * 1024);
    return run(&given, &error) < 0 ? service_fail(&error) : EXIT_SUCCESS;
}
