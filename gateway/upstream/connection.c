#include "gateway/upstream/connection.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

#define IDLE_MAX 256               /* In the whole process, since it is descriptors that run out. */
#define IDLE_TIMEOUT (45 * SECOND) /* Most servers and load balancers allow 60 or more. */

/* The most recent first. */
static __thread TAILQ_HEAD(idle_list, connection) idle;
static _Atomic size_t idle_count;

static void unpark(struct connection *connection)
{
    TAILQ_REMOVE(&idle, connection, entry);
    idle_count--;
    timer_stop(&connection->timer);
    task_cancel(&connection->task);
}

static void close_idle(struct connection *connection)
{
    unpark(connection);
    connection_free(connection);
}

/* Bytes from an idle peer answer no request. A TLS session ticket yields none, and is let pass. */
static bool has_sent_unasked(struct connection *connection)
{
    bool has_sent = stream_fill(&connection->stream) != -EAGAIN;

    stream_rest(&connection->stream);
    return has_sent;
}

static void run_idle(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);

    if (timer_expired(&connection->timer) || has_sent_unasked(connection))
        close_idle(connection);
}

struct connection *connection_new(struct pool_key key, const char *host)
{
    size_t size = strlen(host) + 1;
    struct connection *connection = xcalloc(1, sizeof(*connection) + size);

    connection->stream.watch = WATCH_CLOSED;
    connection->key = key;
    connection->task.run = run_idle;
    connection->timer.task = &connection->task;
    memcpy(connection->host, host, size);
    return connection;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    timer_release(&connection->timer);
    stream_close(&connection->stream);
    free(connection);
}

void connection_park(struct connection *connection)
{
    if (TAILQ_EMPTY(&idle))
        TAILQ_INIT(&idle);
    if (idle_count >= IDLE_MAX && !TAILQ_EMPTY(&idle))
        close_idle(TAILQ_LAST(&idle, idle_list));
    if (buffer_len(&connection->stream.in) || has_sent_unasked(connection)) {
        connection_free(connection);
        return;
    }
    connection->stream.watch.task = &connection->task;
    timer_start(&connection->timer, IDLE_TIMEOUT);
    TAILQ_INSERT_HEAD(&idle, connection, entry);
    idle_count++;
}

static bool fits(const struct connection *connection, struct pool_key key, const char *host,
                 const union socket_address *peer)
{
    if (connection->key.serial != key.serial || connection->key.port != key.port ||
        connection->key.may_be_private != key.may_be_private || connection->key.tls != key.tls ||
        strcmp(connection->host, host) != 0)
        return false;
    return !peer || memcmp(&connection->peer, peer, socket_address_len(peer)) == 0;
}

struct connection *connection_reuse(struct pool_key key, const char *host,
                                    const union socket_address *peer, struct task *owner)
{
    struct connection *connection;

    TAILQ_FOREACH(connection, &idle, entry) {
        /* One that is readable has an event waiting, which is most likely its end. */
        if (connection->stream.watch.readable || !fits(connection, key, host, peer))
            continue;
        unpark(connection);
        connection->stream.watch.task = owner;
        connection->reused = true;
        return connection;
    }
    return NULL;
}

bool connection_is_quiet(struct connection *connection)
{
    connection->stream.watch.readable = true;
    return !has_sent_unasked(connection);
}

void connections_close_idle(void)
{
    for (struct connection *each = TAILQ_FIRST(&idle), *next; each; each = next) {
        next = TAILQ_NEXT(each, entry);
        close_idle(each);
    }
}
