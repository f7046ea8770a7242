#include "gateway/links/spool.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <pthread.h>
#include <stdatomic.h>
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "common/hashmap.h"
#include "common/memory.h"

#define TARGET_KEPT 256
#define REFUSED_MESSAGE_ID "6d0c2b7e41f5493aa8e39b1c57d2f0a4"
#define JOURNAL_PER_SECOND 200

struct entry {
    uint64_t time, count;
    struct buffer frame; /* With no time and a count of 1: what like refusals have in common. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool occupied;
static struct {
    struct entry **entries;
    size_t count;
    struct hashmap by_frame;
    struct hashmap shares; /* Sandbox -> size_t *: the entries that it has. */
} spool;

/* The query is left out, since it may hold secrets and the spool can reach the disk. */
static void encode(struct buffer *out, struct frame_refused refused)
{
    refused.request.query = refused.request.normalised = SLICE("");
    refused.request.target = slice_head(refused.request.target, TARGET_KEPT);
    refused.request.method = slice_head(refused.request.method, TARGET_KEPT);
    frame_encode(out, &(struct frame){FRAME_REFUSED, .refused = refused});
}

static size_t *share_of(struct slice sandbox)
{
    size_t *share = hashmap_get(&spool.shares, sandbox);

    if (!share)
        hashmap_put(&spool.shares, sandbox, share = NEW(size_t));
    return share;
}

/* Counts the refusal under its like, or in a new entry if `may_add`. */
static bool fold(const struct frame_refused *refused, bool may_add)
{
    AUTO(buffer_release) struct buffer frame = {0};

    encode(&frame, (struct frame_refused){0, 1, refused->refusal, refused->request});

    struct entry *entry = hashmap_get(&spool.by_frame, buffer_slice(&frame));

    if (!entry && !may_add)
        return false;
    if (!entry) {
        entry = NEW(struct entry);
        *entry = (struct entry){.time = refused->time, .frame = frame};
        frame = (struct buffer){0};
        *ARRAY_PUSH(spool.entries, spool.count) = entry;
        hashmap_put(&spool.by_frame, buffer_slice(&entry->frame), entry);
        ++*share_of(refused->request.sandbox);
    }
    entry->count += refused->count;
    return true;
}

static void add(struct frame_refused refused)
{
    pthread_mutex_lock(&lock);

    struct slice sandbox = refused.request.sandbox;
    bool has_room = spool.count < SPOOL_ENTRIES_MAX;

    if (!fold(&refused, has_room && *share_of(sandbox) < SPOOL_ENTRIES_PER_SANDBOX)) {
        refused.request = (struct frame_request){.sandbox = sandbox};
        if (!fold(&refused, has_room)) {
            refused.request = (struct frame_request){0};
            fold(&refused, true); /* At most one more entry for each kind of refusal. */
        }
    }
    occupied = true;
    pthread_mutex_unlock(&lock);
}

void spool_add(const struct frame_request *request, enum refusal refusal)
{
    add((struct frame_refused){clock_realtime(), 1, refusal, *request});
}

void spool_encode(struct buffer *out, const struct frame_request *request, enum refusal refusal)
{
    encode(out, (struct frame_refused){clock_realtime(), 1, refusal, *request});
}

int spool_add_encoded(struct slice frames)
{
    struct frame frame;
    long len;

    for (; (len = frame_decode(frames, &frame)) > 0; frames = slice_skip(frames, len))
        if (frame.type == FRAME_REFUSED)
            add(frame.refused);
    return (int)len;
}

bool spool_is_empty(void)
{
    return !occupied;
}

void spool_drain(struct buffer *out)
{
    if (!occupied)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < spool.count; i++) {
        struct entry *entry = spool.entries[i];
        struct frame frame;

        frame_decode(buffer_slice(&entry->frame), &frame);
        frame.refused.time = entry->time;
        frame.refused.count = entry->count;
        frame_encode(out, &frame);
        buffer_release(&entry->frame);
        free(entry);
    }
    free(TAKE_PTR(spool.entries));
    spool.count = 0;
    hashmap_clear(&spool.by_frame, NULL);
    hashmap_clear(&spool.shares, free);
    occupied = false;
    pthread_mutex_unlock(&lock);
}

/* A flood must not make a worker wait for journald. The spool still counts every refusal. */
static bool journal_has_room(void)
{
    static __thread uint64_t second, written;
    uint64_t now = clock_monotonic() / SECOND;

    if (now != second)
        written = 0;
    second = now;
    return written++ < JOURNAL_PER_SECOND;
}

void spool_journal(const struct frame_request *request, enum refusal refusal)
{
    if (!journal_has_room())
        return;
    sd_journal_send("MESSAGE=Refused a request with %s while the governor could not record it",
                    refusal_code(refusal), "MESSAGE_ID=" REFUSED_MESSAGE_ID, "PRIORITY=%d",
                    LOG_WARNING, "SYSLOG_IDENTIFIER=tower-gateway", "TOWER_REASON=%s",
                    refusal_code(refusal), "TOWER_SANDBOX=%.*s", SLICE_ARG(request->sandbox),
                    "TOWER_PATH=%s", request_path_name(request->path), "TOWER_HOST=%.*s",
                    SLICE_ARG(request->host), "TOWER_PORT=%u", request->port, "TOWER_PROVIDER=%.*s",
                    SLICE_ARG(request->provider), NULL);
}
