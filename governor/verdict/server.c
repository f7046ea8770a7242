#include "governor/verdict/server.h"

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/net/accept.h"
#include "governor/state/granted_addresses.h"
#include "governor/verdict/handover.h"
#include "governor/verdict/rows.h"
#include "governor/verdict/spending.h"
#include "governor/verdict/stranded.h"

#define NEVER UINT64_MAX
#define BACKLOG_MAX ((size_t)16 << 20)

/* Early by the timer's slack, so that the gap stays within the interval. */
#define BEAT_SLACK (10 * MSEC)
#define BEAT (HEARTBEAT_INTERVAL - BEAT_SLACK)

struct verdict_server {
    struct governor *governor;
    LIST_HEAD(, gateway_link) links;
    sd_event_source *listener, *beat, *chores;
    uint64_t review_at;
};

static void link_close(struct gateway_link *link)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&link->leases, &walk));)
        lease_abandon(entry->value);
    hashmap_clear(&link->leases, NULL);
    handover_forget_link(link);
    LIST_REMOVE(link, entry);
    sd_event_source_disable_unref(link->source);
    channel_close(&link->channel);
    buffer_release(&link->in);
    buffer_release(&link->out);
    free(link);
}

/* May close the link. */
static void link_flush(struct gateway_link *link)
{
    int r = channel_write(&link->channel, &link->out, NULL);
    bool blocked = r == -EAGAIN;

    /* A gateway that has just left may have sent usage that is not read yet. Its end closes it. */
    if (r == -EPIPE || r == -ECONNRESET) {
        buffer_clear(&link->out);
        r = 0;
    }
    if ((r < 0 && !blocked) || buffer_len(&link->out) > BACKLOG_MAX) {
        link_close(link);
    } else if (blocked != link->blocked) {
        link->blocked = blocked;
        sd_event_source_set_io_events(link->source, EPOLLIN | (blocked ? EPOLLOUT : 0));
    }
}

void link_send(struct gateway_link *link, const struct frame *frame)
{
    if (!link->reading && buffer_len(&link->out) == 0)
        sd_event_source_set_enabled(link->governor->verdicts->chores, SD_EVENT_ONESHOT);
    frame_encode(&link->out, frame);
}

static int serve_frame(struct gateway_link *link, const struct frame *frame, uint64_t now)
{
    struct lease *lease = lease_find(link, frame->id);

    switch (frame->type) {
    case FRAME_EVALUATE:
        if (lease)
            return -EBADMSG;
        lease_open(link, frame->id, &frame->evaluate, now);
        return 0;
    case FRAME_PREVIEW:
        if (lease)
            lease_preview(lease, &frame->preview);
        return 0;
    case FRAME_ADDRESSES:
        link_send(link,
                  &(struct frame){.type = FRAME_PERMITTED,
                                  .id = frame->id,
                                  .permitted = lease ? lease_permit(lease, frame->addresses) : 0});
        return 0;
    case FRAME_OUTCOME:
        if (lease)
            lease_close(lease, &frame->outcome, now);
        return 0;
    case FRAME_REFUSED:
        row_for_refused(link->governor, &frame->refused, now);
        row_count_refused(&frame->refused);
        return 0;
    case FRAME_USAGE:
        spending_charge(link->governor, lease, &frame->usage, now);
        return 0;
    case FRAME_RENEW:
        if (lease)
            lease_renew_ticket(lease);
        return 0;
    case FRAME_RESUME:
        if (lease)
            return -EBADMSG;
        stranded_resume(link, frame->id, &frame->resume, now);
        return 0;
    case FRAME_HANDOVER:
        return handover_take(link, frame->id, frame->handover);
    default:
        return -EBADMSG;
    }
}

static int serve_frames(struct gateway_link *link)
{
    uint64_t now = clock_realtime();
    bool awaited = false;
    struct frame frame;
    long len;

    while ((len = frame_decode(buffer_slice(&link->in), &frame)) > 0) {
        if (serve_frame(link, &frame, now) < 0)
            return -EBADMSG;
        awaited |= frame.type == FRAME_EVALUATE;
        buffer_consume(&link->in, len);
    }
    /* Outcomes keep nobody waiting, so they ride along with a later batch. */
    if (awaited)
        audit_commit(link->governor->audit);
    return (int)len;
}

static int link_read(struct gateway_link *link)
{
    ssize_t got = channel_read(&link->channel, &link->in, NULL);
    int r;

    if (got <= 0)
        return got == -EAGAIN ? 0 : -ECONNRESET;
    link->reading = true;
    r = serve_frames(link);
    link->reading = false;

    if (r == -EPROTONOSUPPORT)
        log_error("the gateway speaks frame version %u, and this governor version %d. Restart both "
                  "from the same release.",
                  (uint8_t)buffer_slice(&link->in).ptr[0], FRAME_VERSION);
    else if (r < 0)
        log_error("closing a gateway's connection: it sent a bad frame");
    return r;
}

static int on_link(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    (void)source, (void)fd;
    if (events != EPOLLOUT && link_read(userdata) < 0)
        link_close(userdata);
    else
        link_flush(userdata);
    return 0;
}

/* A heartbeat says that a revocation would arrive, and that leases can be resumed. */
static bool may_beat(const struct governor *governor)
{
    return governor->knows_stranded && store_is_fresh(governor->store);
}

int verdict_server_adopt(struct verdict_server *server, struct channel channel)
{
    struct gateway_link *link = NEW(struct gateway_link);
    int r =
        sd_event_add_io(server->governor->loop, &link->source, channel.fd, EPOLLIN, on_link, link);

    link->governor = server->governor;
    link->channel = channel;
    LIST_INSERT_HEAD(&server->links, link, entry);
    if (r < 0)
        link_close(link);
    else if (may_beat(link->governor))
        link_send(link, &(struct frame){.type = FRAME_HEARTBEAT});
    return r;
}

/* The socket's mode admits only the gateway's user, and root. */
static int on_connection(sd_event_source *source, int listening, uint32_t events, void *userdata)
{
    int fd = accept_paced(source, listening, NULL);

    (void)events;
    if (fd >= 0 && verdict_server_adopt(userdata, (struct channel){.fd = fd}) < 0)
        log_warning("cannot watch a gateway's connection");
    return 0;
}

int verdict_server_listen(struct verdict_server *server, int fd)
{
    int r = sd_event_add_io(server->governor->loop, &server->listener, fd, EPOLLIN, on_connection,
                            server);

    if (r < 0)
        close(fd);
    return r < 0 ? r : sd_event_source_set_io_fd_own(server->listener, true);
}

void verdict_server_review(struct verdict_server *server)
{
    uint64_t now = clock_realtime();
    struct gateway_link *link;

    server->review_at = NEVER;
    LIST_FOREACH(link, &server->links, entry) {
        struct hashmap_walk walk = {0};

        for (struct hashmap_entry *entry; (entry = hashmap_next(&link->leases, &walk));)
            lease_review(entry->value, now);
    }
}

void verdict_server_review_at(struct verdict_server *server, uint64_t when)
{
    if (when && when < server->review_at)
        server->review_at = when;
}

void verdict_server_review_soon(struct verdict_server *server)
{
    server->review_at = 0;
    verdict_server_wake(server);
}

void verdict_server_wake(struct verdict_server *server)
{
    sd_event_source_set_enabled(server->chores, SD_EVENT_ONESHOT);
}

static int on_chores(sd_event_source *source, void *userdata)
{
    struct verdict_server *server = userdata;

    if (server->review_at <= clock_realtime())
        verdict_server_review(server);
    spending_serve_line(server->governor);
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    for (struct gateway_link *link = LIST_FIRST(&server->links), *next; link; link = next) {
        next = LIST_NEXT(link, entry);
        link_flush(link);
    }
    return 0;
}

/* It comes from the loop that sends revocations, so the two stall together. */
static int on_beat(sd_event_source *source, uint64_t due, void *userdata)
{
    struct verdict_server *server = userdata;
    struct gateway_link *link;

    (void)due;
    if (store_is_fresh(server->governor->store))
        stranded_tend(server->governor);
    granted_addresses_publish(server->governor);
    LIST_FOREACH(link, &server->links, entry)
        if (may_beat(server->governor))
            link_send(link, &(struct frame){.type = FRAME_HEARTBEAT});
    on_chores(server->chores, server);
    sd_event_source_set_time_relative(source, BEAT);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

int verdict_server_new(struct governor *governor, struct verdict_server **out)
{
    struct verdict_server *server = *out = NEW(struct verdict_server);
    int r = sd_event_add_defer(governor->loop, &server->chores, on_chores, server);

    server->governor = governor;
    server->review_at = NEVER;
    TAILQ_INIT(&governor->waiting);
    if (r >= 0)
        r = sd_event_add_time_relative(governor->loop, &server->beat, CLOCK_MONOTONIC, BEAT,
                                       BEAT_SLACK, on_beat, server);
    return r < 0 ? r : sd_event_source_set_priority(server->beat, SD_EVENT_PRIORITY_IMPORTANT);
}

bool verdict_server_serves(const struct verdict_server *server, struct slice sandbox)
{
    const struct gateway_link *link;

    LIST_FOREACH(link, &server->links, entry) {
        struct hashmap_walk walk = {0};

        for (struct hashmap_entry *entry; (entry = hashmap_next(&link->leases, &walk));)
            if (slice_equal(((const struct lease *)entry->value)->request.sandbox, sandbox))
                return true;
    }
    return false;
}

json_t *verdict_server_status(const struct verdict_server *server)
{
    json_int_t links = 0, leases = 0;
    const struct gateway_link *link;

    LIST_FOREACH(link, &server->links, entry) {
        links++;
        leases += (json_int_t)link->leases.count;
    }
    return json_pack("{s:I,s:I}", "gateway_connections", links, "leases", leases);
}

void verdict_server_disconnect(struct verdict_server *server)
{
    for (struct gateway_link *link = server ? LIST_FIRST(&server->links) : NULL, *next; link;
         link = next) {
        next = LIST_NEXT(link, entry);
        link_close(link);
    }
}

void verdict_server_free(struct verdict_server *server)
{
    if (!server)
        return;
    sd_event_source_disable_unref(server->listener);
    sd_event_source_disable_unref(server->beat);
    sd_event_source_disable_unref(server->chores);
    free(server);
}
