#include "governor/metrics_server.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/socket.h"
#include "governor/metrics.h"

#define MAX_CONNECTIONS 32U
#define IDLE_SECONDS 10U

struct metrics_server {
    struct MHD_Daemon *daemon;
    sd_event_source *ready, *timer;
    struct governor *governor;
};

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_len, void **state)
{
    const struct metrics_server *server = context;
    bool found = strcmp(path, "/metrics") == 0 &&
                 (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0);
    AUTO(buffer_release) struct buffer text = {0};

    (void)version, (void)piece, (void)piece_len, (void)state;
    if (found)
        metrics_render(server->governor, &text);
    else
        buffer_printf(&text, "Only GET /metrics is served here.\n");

    struct MHD_Response *response = MHD_create_response_from_buffer(
        buffer_len(&text), (void *)buffer_string(&text), MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return queued;
}

/* The library asks to be run again by a certain time, whether or not a socket is ready. */
static int turn(struct metrics_server *server)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    MHD_run(server->daemon);
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES) {
        sd_event_source_set_time_relative(server->timer, wait_ms * MSEC);
        sd_event_source_set_enabled(server->timer, SD_EVENT_ONESHOT);
    }
    return 0;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *server)
{
    (void)source, (void)fd, (void)events;
    return turn(server);
}

static int on_timer(sd_event_source *source, uint64_t now, void *server)
{
    (void)source, (void)now;
    return turn(server);
}

int metrics_server_new(struct governor *governor, const union socket_address *address,
                       struct metrics_server **out, struct error *error)
{
    AUTO(metrics_server_free) struct metrics_server *server = NEW(struct metrics_server);
    sd_event *loop = governor->loop;
    int listener = socket_listen_tcp(address, "metrics.listen", error);

    if (listener < 0)
        return listener;
    server->governor = governor;
    server->daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET,
                         listener, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return error_set(error, errno, "cannot serve metrics: %m");

    int events = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int status = sd_event_add_io(loop, &server->ready, events, EPOLLIN, on_ready, server);
    if (status >= 0)
        status =
            sd_event_add_time(loop, &server->timer, CLOCK_MONOTONIC, 0, MSEC, on_timer, server);
    if (status < 0)
        return error_set(error, -status, "cannot serve metrics: %m");
    *out = TAKE_PTR(server);
    return 0;
}

void metrics_server_free(struct metrics_server *server)
{
    if (!server)
        return;
    sd_event_source_unref(server->ready);
    sd_event_source_unref(server->timer);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server);
}
