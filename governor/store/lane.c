#include "governor/store/lane.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/base/memory.h"

STAILQ_HEAD(job_list, job);

struct lane {
    struct db db; /* The thread's while a job is unfinished, and otherwise the loop's. */
    size_t unfinished;
    sd_event_source *source;
    int finished_fd;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t wake;
    struct job_list waiting, finished;
    bool stopping;
};

static struct job *pop(struct job_list *list)
{
    struct job *job = STAILQ_FIRST(list);

    if (job)
        STAILQ_REMOVE_HEAD(list, link);
    return job;
}

static struct job *wait_for_job(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    while (STAILQ_EMPTY(&lane->waiting) && !lane->stopping)
        pthread_cond_wait(&lane->wake, &lane->lock);

    struct job *job = pop(&lane->waiting);

    pthread_mutex_unlock(&lane->lock);
    return job;
}

static void hand_back(struct lane *lane, struct job *job)
{
    pthread_mutex_lock(&lane->lock);
    STAILQ_INSERT_TAIL(&lane->finished, job, link);
    pthread_mutex_unlock(&lane->lock);
    eventfd_write(lane->finished_fd, 1);
}

static void *work(void *context)
{
    struct lane *lane = context;

    for (struct job *job; (job = wait_for_job(lane));) {
        job->status = job->work(job, &lane->db);
        hand_back(lane, job);
    }
    return NULL;
}

static void finish_jobs(struct lane *lane)
{
    struct job_list finished = STAILQ_HEAD_INITIALIZER(finished);

    eventfd_read(lane->finished_fd, &(eventfd_t){0});
    pthread_mutex_lock(&lane->lock);
    STAILQ_CONCAT(&finished, &lane->finished);
    pthread_mutex_unlock(&lane->lock);
    for (struct job *job; (job = pop(&finished));) {
        lane->unfinished--;
        job->done(job);
    }
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *context)
{
    (void)source, (void)fd, (void)events;
    finish_jobs(context);
    return 0;
}

int lane_new(sd_event *loop, const struct db_target *target, uint64_t patience, struct lane **out,
             struct error *error)
{
    struct lane *lane = NEW(struct lane);

    lane->db.target = target;
    lane->db.patience = patience;
    pthread_mutex_init(&lane->lock, NULL);
    pthread_cond_init(&lane->wake, NULL);
    STAILQ_INIT(&lane->waiting);
    STAILQ_INIT(&lane->finished);
    lane->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    int status = lane->finished_fd < 0 ? -errno
                                       : sd_event_add_io(loop, &lane->source, lane->finished_fd,
                                                         EPOLLIN, on_finished, lane);

    if (status < 0) {
        lane_free(lane);
        return error_set(error, -status, "Cannot set up the store's threads: %m");
    }
    *out = lane;
    return 0;
}

void lane_submit(struct lane *lane, struct job *job)
{
    int failure = lane->started ? 0 : pthread_create(&lane->thread, NULL, work, lane);

    lane->unfinished++;
    if (failure) {
        job->status = error_set(&job->error, failure, "Cannot start a thread for the store: %m");
        hand_back(lane, job);
        return;
    }
    lane->started = true;
    pthread_mutex_lock(&lane->lock);
    STAILQ_INSERT_TAIL(&lane->waiting, job, link);
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->wake);
}

bool lane_try_here(struct lane *lane, struct job *job)
{
    if (lane->unfinished || !lane->db.connection || db_is_shared(&lane->db))
        return false;

    uint64_t patience = lane->db.patience;

    lane->db.patience = 0;
    job->status = job->work(job, &lane->db);
    lane->db.patience = patience;
    return job->status != -EBUSY;
}

void lane_drain(struct lane *lane)
{
    while (lane && lane->unfinished) {
        poll(&(struct pollfd){.fd = lane->finished_fd, .events = POLLIN}, 1, -1);
        finish_jobs(lane);
    }
}

size_t lane_log_bytes(const struct lane *lane)
{
    return lane->db.log_bytes;
}

void lane_free(struct lane *lane)
{
    if (!lane)
        return;
    lane_drain(lane);
    if (lane->started) {
        pthread_mutex_lock(&lane->lock);
        lane->stopping = true;
        pthread_mutex_unlock(&lane->lock);
        pthread_cond_signal(&lane->wake);
        pthread_join(lane->thread, NULL);
    }
    db_close(&lane->db);
    sd_event_source_disable_unref(lane->source);
    auto_close(&lane->finished_fd);
    free(lane);
}
