#include "gateway/links/spool.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <pthread.h>
#include <stdatomic.h>
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "common/base/hashmap.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/secret.h"
#include "gateway/links/spool_file.h"

#define TARGET_KEPT 256
#define REFUSED_MESSAGE_ID "6d0c2b7e41f5493aa8e39b1c57d2f0a4"
#define HANDOVER_MAX (FRAME_MAX / 2)
#define REPORTS_MAX ((size_t)8 * 1024 * 1024) /* Past it, the governor calls them interrupted. */
#define JOURNAL_PER_SECOND 200

struct spool_entry {
    uint64_t time, count;
    struct buffer frame; /* With no time and a count of 1: what like refusals have in common. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool occupied;
static struct {
    struct spool_entry **entries;
    size_t count;
    struct hashmap by_frame;
    struct hashmap shares; /* Sandbox -> size_t *: the entries that it has. */
    struct buffer reports;
    struct buffer handover; /* A whole frame, or empty. */
    bool is_handing_over;
    struct spool_file file;
} spool = {.file.fd = -1};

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

    struct spool_entry *entry = hashmap_get(&spool.by_frame, buffer_slice(&frame));

    if (!entry && !may_add)
        return false;
    if (!entry) {
        entry = NEW(struct spool_entry);
        *entry = (struct spool_entry){.time = refused->time, .frame = frame};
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
    struct slice sandbox = refused.request.sandbox;
    bool has_room = spool.count < SPOOL_ENTRIES_MAX;

    if (!fold(&refused, has_room && *share_of(sandbox) < SPOOL_ENTRIES_PER_SANDBOX)) {
        refused.request = (struct frame_request){.sandbox = sandbox};
        if (!fold(&refused, has_room)) {
            refused.request = (struct frame_request){0};
            fold(&refused, true); /* At most one more entry for each kind of refusal. */
        }
    }
}

static void write_refusals(struct buffer *out)
{
    for (size_t i = 0; i < spool.count; i++) {
        const struct spool_entry *entry = spool.entries[i];
        struct frame frame;

        frame_decode(buffer_slice(&entry->frame), &frame);
        frame.refused.time = entry->time;
        frame.refused.count = entry->count;
        frame_encode(out, &frame);
    }
}

static void forget_loose(void)
{
    for (size_t i = 0; i < spool.count; i++) {
        buffer_release(&spool.entries[i]->frame);
        free(spool.entries[i]);
    }
    free(TAKE_PTR(spool.entries));
    spool.count = 0;
    hashmap_clear(&spool.by_frame, NULL);
    hashmap_clear(&spool.shares, free);
    buffer_release(&spool.reports);
}

/* Fails as frame_decode() does. */
static int take_in(struct slice frames)
{
    struct frame frame;
    long len;

    for (; (len = frame_decode(frames, &frame)) > 0; frames = slice_skip(frames, len))
        if (frame.type == FRAME_REFUSED)
            add(frame.refused);
        else if (frame.type == FRAME_HANDOVER && !buffer_len(&spool.handover))
            buffer_append(&spool.handover, slice_head(frames, len));
        else
            buffer_append(&spool.reports, slice_head(frames, len));
    occupied = spool.count || buffer_len(&spool.reports) || buffer_len(&spool.handover);
    return (int)len;
}

static void save_all(void)
{
    AUTO(buffer_release) struct buffer frames = {0};

    buffer_append(&frames, buffer_slice(&spool.handover));
    buffer_append(&frames, buffer_slice(&spool.reports));
    write_refusals(&frames);
    spool_file_replace(&spool.file, buffer_slice(&frames));
}

static void add_frames(struct slice frames, bool are_reports)
{
    pthread_mutex_lock(&lock);
    if (!are_reports || buffer_len(&spool.reports) < REPORTS_MAX) {
        take_in(frames);
        if (!spool_file_append(&spool.file, frames))
            save_all();
    }
    pthread_mutex_unlock(&lock);
}

void spool_add_refusal(const struct frame_request *request, enum refusal refusal, uint64_t time)
{
    AUTO(buffer_release) struct buffer frame = {0};

    encode(&frame, (struct frame_refused){time, 1, refusal, *request});
    add_frames(buffer_slice(&frame), false);
}

void spool_add_reports(struct slice frames)
{
    if (frames.len)
        add_frames(frames, true);
}

bool spool_is_empty(void)
{
    return !occupied;
}

/* Reports go first, since the governor does not wait long for them. */
static void seal_handover(void)
{
    AUTO(buffer_release) struct buffer loose = {0};
    AUTO(secret_free) struct secret *random = secret_random(sizeof(uint64_t));
    struct frame frame = {FRAME_HANDOVER};
    size_t len = 0;

    buffer_append(&loose, buffer_slice(&spool.reports));
    write_refusals(&loose);
    forget_loose();
    while (len < HANDOVER_MAX && len < buffer_len(&loose))
        len += frame_decode(slice_skip(buffer_slice(&loose), len), &(struct frame){0});
    memcpy(&frame.id, random->bytes, sizeof(frame.id));
    frame.handover = slice_head(buffer_slice(&loose), len);
    frame_encode(&spool.handover, &frame);
    take_in(slice_skip(buffer_slice(&loose), len));
    save_all();
}

bool spool_begin_handover(struct buffer *out)
{
    if (!occupied)
        return false;
    pthread_mutex_lock(&lock);

    bool begins = occupied && !spool.is_handing_over;

    if (begins && !buffer_len(&spool.handover))
        seal_handover();
    if (begins)
        buffer_append(out, buffer_slice(&spool.handover));
    spool.is_handing_over |= begins;
    pthread_mutex_unlock(&lock);
    return begins;
}

void spool_end_handover(bool stored)
{
    pthread_mutex_lock(&lock);
    spool.is_handing_over = false;
    if (stored) {
        buffer_release(&spool.handover);
        occupied = spool.count || buffer_len(&spool.reports);
        save_all();
    }
    pthread_mutex_unlock(&lock);
}

int spool_open(const char *path, struct error *error)
{
    AUTO(buffer_release) struct buffer frames = {0};
    int status = spool_file_open(&spool.file, path, &frames);

    if (status < 0)
        return error_set(error, -status, "cannot read %s: %m", path);
    status = take_in(buffer_slice(&frames));
    if (status == -EPROTONOSUPPORT)
        return error_set(error, EPROTO, "%s is from a newer Tower; run that, or remove it", path);
    if (status < 0)
        log_warning("%s is damaged; some refusals are only in the journal", path);
    return 0;
}

void spool_close(void)
{
    if (spool.file.is_behind && occupied)
        save_all();
    spool_file_close(&spool.file);
    forget_loose();
    buffer_release(&spool.handover);
    occupied = spool.is_handing_over = false;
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
