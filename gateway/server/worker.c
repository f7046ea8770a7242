#include "gateway/server/worker.h"

#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "gateway/io/resumption.h"
#include "gateway/links/governor.h"
#include "gateway/links/vault.h"
#include "gateway/request/client.h"
#include "gateway/upstream/connection.h"
#include "gateway/upstream/resolver.h"

struct mail {
    struct arrival *arrivals;
    struct query **queries;
    size_t arrival_count, query_count;
    bool refresh, finish, stop;
};

struct worker {
    pthread_t thread;
    atomic_size_t load; /* Its connections, with those still in the mail. */

    pthread_mutex_t lock;
    struct mail mail;
    int bell; /* An eventfd. */

    struct task task;
    struct watch watch;
    bool stopped;
};

static struct {
    struct worker at[GATEWAY_WORKERS_MAX];
    size_t count;
    bool follow_affinity;
    const struct link_address *governor, *vault;
} workers;

static void read_mail(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, task);
    eventfd_t rings;

    eventfd_read(worker->bell, &rings);
    pthread_mutex_lock(&worker->lock);

    struct mail mail = worker->mail;

    worker->mail = (struct mail){0};
    pthread_mutex_unlock(&worker->lock);

    if (mail.refresh) {
        snapshot_current();
        connections_close_idle();
    }
    for (size_t i = 0; i < mail.arrival_count; i++)
        client_start(&mail.arrivals[i], &worker->load);
    for (size_t i = 0; i < mail.query_count; i++)
        query_start(mail.queries[i]);
    free(mail.arrivals);
    free(mail.queries);
    if (mail.finish)
        clients_stop();
    worker->stopped |= mail.stop;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    int status = loop_open() ?: watch_levels(&worker->watch, worker->bell, &worker->task, EPOLLIN);

    if (status < 0) {
        log_error("a worker cannot start: %s", strerror(-status));
        _exit(EXIT_FAILURE);
    }
    governor_link_start(workers.governor);
    vault_link_start(workers.vault);

    while (!worker->stopped)
        loop_turn();

    queries_close_all();
    clients_close_all();
    connections_close_idle();
    resolver_stop();
    resumption_forget_all();
    vault_link_stop();
    governor_link_stop();
    snapshot_leave_thread();
    pool_release();
    loop_close();
    return NULL;
}

static size_t processors(void)
{
    cpu_set_t allowed;

    /* This fails only where there are more processors than a cpu_set_t holds. */
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return GATEWAY_WORKERS_MAX;
    return CPU_COUNT(&allowed) < GATEWAY_WORKERS_MAX ? CPU_COUNT(&allowed) : GATEWAY_WORKERS_MAX;
}

int workers_start(size_t count, const struct link_address *governor,
                  const struct link_address *vault, struct error *error)
{
    workers.governor = governor;
    workers.vault = vault;
    workers.follow_affinity = count == 0;

    for (count = count ?: processors(); workers.count < count; workers.count++) {
        struct worker *worker = &workers.at[workers.count];

        *worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .task.run = read_mail,
                                  .watch = WATCH_CLOSED};

        int number = worker->bell < 0 ? errno : pthread_create(&worker->thread, NULL, work, worker);

        if (number)
            return error_set(error, number, "cannot start a worker: %m");
    }
    return 0;
}

size_t workers_count(void)
{
    return workers.count;
}

static struct mail *open_mail(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    return &worker->mail;
}

static void post_mail(struct worker *worker)
{
    pthread_mutex_unlock(&worker->lock);
    eventfd_write(worker->bell, 1);
}

static struct worker *least_loaded(void)
{
    /* Workers that share a processor only split each other's batches. */
    size_t usable = workers.count > 1 && workers.follow_affinity ? processors() : workers.count;
    struct worker *chosen = &workers.at[0];

    for (size_t i = 1; i < workers.count && i < usable; i++)
        if (workers.at[i].load < chosen->load)
            chosen = &workers.at[i];
    return chosen;
}

void workers_assign(const struct arrival *arrival)
{
    struct worker *chosen = least_loaded();

    chosen->load++;

    struct mail *mail = open_mail(chosen);

    *ARRAY_PUSH(mail->arrivals, mail->arrival_count) = *arrival;
    post_mail(chosen);
}

void workers_assign_query(struct query *query)
{
    struct worker *chosen = least_loaded();
    struct mail *mail = open_mail(chosen);

    *ARRAY_PUSH(mail->queries, mail->query_count) = query;
    post_mail(chosen);
}

void workers_refresh(void)
{
    for (size_t i = 0; i < workers.count; i++) {
        open_mail(&workers.at[i])->refresh = true;
        post_mail(&workers.at[i]);
    }
}

void workers_finish(void)
{
    for (size_t i = 0; i < workers.count; i++) {
        open_mail(&workers.at[i])->finish = true;
        post_mail(&workers.at[i]);
    }
}

void workers_stop(void)
{
    for (; workers.count; workers.count--) {
        struct worker *worker = &workers.at[workers.count - 1];

        open_mail(worker)->stop = true;
        post_mail(worker);
        pthread_join(worker->thread, NULL);
        close(worker->bell);
    }
}
