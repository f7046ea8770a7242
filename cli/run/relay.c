/* Each listener has a thread, and each connection one for either direction. */
#include "cli/run/relay.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/ipc/packet.h"
#include "common/net/socket.h"
#include "common/wire/capture.h"

#define CONNECTIONS_MAX 512 /* On each listener. More wait their turn. */
#define STACK_SIZE ((size_t)256 * 1024)
#define LAST_BYTES_PATIENCE SECOND

struct served {
    struct inlet inlet;
    bool leads_to_gateway;
    sem_t room;
};

struct carried {
    struct served *served;
    int outer, inner;
};

static int link_fd;
static pthread_mutex_t link_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_size_t unfinished; /* Connections from which the sandbox's last bytes may yet come. */

static int listen_at(struct relay *relay, const char *loopback, uint16_t host_port, uint16_t port,
                     struct error *error)
{
    struct host host;

    host_parse(slice_of(loopback), &host);

    union socket_address address = socket_address_of(&host.address, host_port);
    int fd = socket_listen_tcp(&address, "", error);

    if (fd >= 0)
        *ARRAY_PUSH(relay->inlets, relay->count) = (struct inlet){fd, port, host_port};
    else if (host.family == AF_INET || fd == -EADDRINUSE) /* The host may have no IPv6. */
        return error_set(error, -fd,
                         "cannot publish at %s: %m. Choose another port of the host, as in "
                         "--publish %u:%u",
                         socket_address_format(&address).text, 10000 + (host_port + 1) % 10000,
                         port);
    return 0;
}

static bool is_published(const struct relay *relay, uint16_t host_port, uint16_t port)
{
    for (size_t i = 0; i < relay->count; i++)
        if (relay->inlets[i].host_port == host_port && relay->inlets[i].port == port)
            return true;
    return false;
}

int relay_publish(struct relay *relay, const char *text, const struct gateway_config *gateway,
                  struct error *error)
{
    struct slice outer, inner;
    uint64_t host_port, port;

    if (!slice_cut(slice_of(text), ':', &outer, &inner))
        inner = outer;
    if (text_parse_uint(outer, UINT16_MAX, &host_port) < 0 || host_port == 0 ||
        text_parse_uint(inner, UINT16_MAX, &port) < 0)
        return error_set_code(error, EINVAL, "usage",
                              "--publish takes PORT or HOST_PORT:PORT, each from 1 to 65535, not "
                              "'%s'. The address is always the host's loopback",
                              text);
    if (port < IPPORT_RESERVED)
        return error_set(error, EINVAL,
                         "cannot publish %s: a run cannot listen below port 1024. Move its server "
                         "to a higher one",
                         text);
    if (port == gateway_port_in_sandbox(gateway))
        return error_set(error, EPERM,
                         "cannot publish %s: in a run that port is the gateway's, and would lend "
                         "its keys to anyone on this host. Move the server to another",
                         text);
    if (is_published(relay, host_port, port)) /* Both saved and typed. */
        return 0;
    return listen_at(relay, "127.0.0.1", host_port, port, error)
               ?: listen_at(relay, "::1", host_port, port, error);
}

static int receive_socket(void)
{
    AUTO(fd_list_close) struct fd_list fds = {0};
    int number;

    return packet_receive(link_fd, &number, sizeof(number), &fds) < 0 || fds.count != 1
               ? -1
               : TAKE_FD(fds.fds[0]);
}

static int socket_inside(int family)
{
    pthread_mutex_lock(&link_lock);

    int fd = packet_send(link_fd, &family, sizeof(family), NULL) < 0 ? -1 : receive_socket();

    pthread_mutex_unlock(&link_lock);
    return fd;
}

/* Bound to the device, it is not captured. Else a rule for `localhost` could lead it back here. */
static int dial_inside(const struct served *served, int family)
{
    const struct sockaddr_in source = {AF_INET, 0, {htonl(SOCKET_RELAY_ADDRESS)}};
    union socket_address to = {
        .v4 = {AF_INET, htons(served->inlet.port), {htonl(INADDR_LOOPBACK)}}};
    AUTO(close) int fd = socket_inside(family);

    if (family == AF_INET6)
        to.v6 = (struct sockaddr_in6){AF_INET6, htons(served->inlet.port), 0, in6addr_loopback};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")) < 0 ||
        (served->leads_to_gateway && bind(fd, &source, sizeof(source)) < 0) ||
        connect(fd, &to.any, socket_address_len(&to)) < 0)
        return -1;
    return TAKE_FD(fd);
}

/* An end of the stream is passed on. A failure ends both directions. */
static void carry(int from, int to)
{
    char bytes[64 * 1024];
    ssize_t count;

    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while ((count = read(from, bytes, sizeof(bytes))) > 0 &&
           file_write_all(to, (struct slice){bytes, count}) == 0)
        continue;
    shutdown(to, count < 0 ? SHUT_RDWR : SHUT_WR);
}

static bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);

    bool started = pthread_create(thread, &attributes, work, argument) == 0;

    pthread_attr_destroy(&attributes);
    return started;
}

static void *carry_inward(void *argument)
{
    const struct carried *carried = argument;

    carry(carried->outer, carried->inner);
    return NULL;
}

static void finish(struct carried *carried)
{
    auto_close(&carried->outer);
    auto_close(&carried->inner);
    sem_post(&carried->served->room);
    free(carried);
}

static void *serve_connection(void *argument)
{
    struct carried *carried = argument;
    pthread_t inward;

    pthread_detach(pthread_self());
    carried->inner = dial_inside(carried->served, AF_INET);
    if (carried->inner < 0 && !carried->served->leads_to_gateway)
        carried->inner = dial_inside(carried->served, AF_INET6);
    if (carried->inner >= 0 && start_thread(&inward, carry_inward, carried)) {
        unfinished++;
        carry(carried->inner, carried->outer);
        unfinished--;
        pthread_join(inward, NULL);
    }
    finish(carried);
    return NULL;
}

static void *serve_inlet(void *argument)
{
    struct served *served = argument;

    sem_init(&served->room, false, CONNECTIONS_MAX);
    fcntl(served->inlet.listener, F_SETFL, 0);
    while (sem_wait(&served->room) == 0) {
        struct carried *carried = NEW(struct carried);

        *carried = (struct carried){served, accept(served->inlet.listener, NULL, NULL), -1};
        if (carried->outer < 0 || !start_thread(&(pthread_t){0}, serve_connection, carried)) {
            finish(carried);
            usleep(10 * MSEC); /* It is out of descriptors or threads. */
        }
    }
    return NULL;
}

/* The keeper must see `tower run` die, and a reader must see its output end. */
static void close_all_but(const struct relay *relay)
{
    int highest = link_fd;

    for (size_t i = 0; i < relay->count; i++)
        highest = MAX(highest, relay->inlets[i].listener);
    close_range(highest + 1, ~0U, 0);
    for (int fd = 0; fd < highest; fd++) {
        bool is_needed = fd == link_fd;

        for (size_t i = 0; i < relay->count; i++)
            is_needed |= fd == relay->inlets[i].listener;
        if (!is_needed)
            close(fd);
    }
}

static _Noreturn void run_relay(const struct relay *relay, uint16_t gateway_port)
{
    struct served *served = xcalloc(relay->count + 1, sizeof(*served));
    struct rlimit descriptors;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    close_all_but(relay);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});

    served[relay->count] = (struct served){{receive_socket(), gateway_port}, true};
    for (size_t i = 0; i < relay->count; i++)
        served[i].inlet = relay->inlets[i];
    for (size_t i = 0; i <= relay->count; i++)
        if (served[i].inlet.listener >= 0)
            start_thread(&(pthread_t){0}, serve_inlet, &served[i]);

    poll(&(struct pollfd){link_fd, POLLRDHUP}, 1, -1);
    for (uint64_t waited = 0; unfinished && waited < LAST_BYTES_PATIENCE; waited += MSEC)
        usleep(MSEC);
    _exit(EXIT_SUCCESS);
}

int relay_start(struct relay *relay, int socket_link, const char *gateway, struct error *error)
{
    union socket_address address;

    if (relay->count == 0 && !relay->serves_socket)
        return 0;
    if (socket_address_parse(gateway, &address, error) < 0)
        return -EINVAL;
    link_fd = socket_link;
    relay->pid = fork();
    if (relay->pid == 0)
        run_relay(relay, socket_address_port(&address));
    return relay->pid < 0 ? error_set(error, errno, "cannot start the run's relay: %m") : 0;
}

void relay_release(struct relay *relay)
{
    for (size_t i = 0; i < relay->count; i++)
        close(relay->inlets[i].listener);
    free(relay->inlets);
    if (relay->pid > 0)
        waitpid(relay->pid, NULL, 0);
}
