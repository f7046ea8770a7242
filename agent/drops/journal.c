#include "agent/drops/journal.h"

#include <ctype.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/net/address.h"

#define MESSAGE_ID_DROP "3e94e4ffc219745f99377134f5fd001b"
#define MESSAGE_ID_TAMPER "305c3fe781d18f376c6fa8d9238ef367"

#define QUEUE_SIZE (4 << 20)
#define MAX_ENTRY 16384
#define MAX_FIELDS 32

/* An entry crosses the queue as its fields, each ended by a NUL. */
static void *write_entries(void *context)
{
    const struct journal *journal = context;
    char entry[MAX_ENTRY];

    for (ssize_t len; (len = recv(journal->thread_end, entry, sizeof(entry), 0)) > 0;) {
        struct slice rest = {entry, len}, field;
        struct iovec fields[MAX_FIELDS];
        int count = 0;

        while (count < MAX_FIELDS && slice_cut(rest, '\0', &field, &rest))
            fields[count++] = (struct iovec){(void *)field.ptr, field.len};
        sd_journal_sendv(fields, count);
    }
    return NULL;
}

int journal_start(struct journal *journal)
{
    int ends[2], size = QUEUE_SIZE;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    journal->queue = ends[0];
    journal->thread_end = ends[1];
    setsockopt(journal->queue, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
    return -pthread_create(&journal->thread, NULL, write_entries, journal);
}

void journal_stop(struct journal *journal)
{
    struct timespec deadline;

    auto_close(&journal->queue);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_timedjoin_np(journal->thread, NULL, &deadline);
}

static bool is_drop(const json_t *row)
{
    return strcmp(json_text_at(row, "event"), "kernel.drop") == 0;
}

static void describe_drop(struct buffer *out, const json_t *row)
{
    const char *address = json_text_at(row, "address"), *protocol = json_text_at(row, "protocol");
    uint16_t port = json_number_at(row, "port");

    buffer_printf(out, "%s dropped %lld %s", json_text_at(row, "layer"),
                  json_number_at(row, "count"), protocol ?: "more");
    if (address && strcmp(json_text_at(row, "direction"), "in") == 0)
        buffer_printf(out, " from %s to port %u", address, port);
    else if (address)
        buffer_printf(out, " to %s", port ? host_port_format(address, port).text : address);
    if (json_text_at(row, "comm"))
        buffer_printf(out, " by %s[%lld]", json_text_at(row, "comm"), json_number_at(row, "pid"));
}

void journal_describe(struct buffer *out, const json_t *row)
{
    const char *target = json_text_at(row, "cgroup") ?: json_text_at(row, "interface");

    if (target)
        buffer_printf(out, "%s: ", target);
    if (is_drop(row))
        describe_drop(out, row);
    else
        buffer_printf(out, "%s: %s; %s", json_text_at(row, "layer"), json_text_at(row, "change"),
                      json_is_true(json_object_get(row, "repaired")) ? "repaired" : "NOT repaired");
}

static void add_field(struct buffer *entry, const char *key, const json_t *value)
{
    buffer_append(entry, SLICE("TOWER_"));
    for (; *key; key++)
        buffer_printf(entry, "%c", toupper(*key));
    if (json_is_string(value))
        buffer_printf(entry, "=%s%c", json_string_value(value), 0);
    else if (json_is_integer(value))
        buffer_printf(entry, "=%lld%c", json_integer_value(value), 0);
    else
        buffer_printf(entry, "=%s%c", json_is_true(value) ? "true" : "false", 0);
}

void journal_write(const struct journal *journal, const json_t *row)
{
    AUTO(buffer_release) struct buffer entry = {0};
    const char *key;
    json_t *value;

    buffer_append(&entry, SLICE("MESSAGE="));
    journal_describe(&entry, row);
    buffer_printf(&entry, "%cSYSLOG_IDENTIFIER=tower-agent%cMESSAGE_ID=%s%cPRIORITY=%d%c", 0, 0,
                  is_drop(row) ? MESSAGE_ID_DROP : MESSAGE_ID_TAMPER, 0,
                  is_drop(row) ? LOG_WARNING : LOG_ERR, 0);
    json_object_foreach((json_t *)row, key, value) {
        add_field(&entry, key, value);
    }
    send(journal->queue, buffer_slice(&entry).ptr, buffer_len(&entry), MSG_DONTWAIT | MSG_NOSIGNAL);
}
