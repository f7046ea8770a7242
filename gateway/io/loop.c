#include "gateway/io/loop.h"

#include <sys/epoll.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "gateway/io/timer.h"

#define EDGES (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)
#define EVENTS_PER_TURN 256
#define LULL_PATIENCE (MSEC / 2)

TAILQ_HEAD(task_queue, task);

static __thread struct {
    int epoll_fd;
    struct task_queue awake, yielded, awaiting_lull;
    uint64_t lull_due;
} loop;

static void enqueue(struct task_queue *queue, struct task *task)
{
    if (task->queue)
        return;
    task->queue = queue;
    TAILQ_INSERT_TAIL(queue, task, entry);
}

void task_wake(struct task *task)
{
    enqueue(&loop.awake, task);
}

void task_yield(struct task *task)
{
    enqueue(&loop.yielded, task);
}

void task_wake_in_lull(struct task *task)
{
    if (TAILQ_EMPTY(&loop.awaiting_lull))
        loop.lull_due = timer_now() + LULL_PATIENCE;
    enqueue(&loop.awaiting_lull, task);
}

void task_cancel(struct task *task)
{
    if (task->queue)
        TAILQ_REMOVE(task->queue, task, entry);
    task->queue = NULL;
}

static int control(int operation, struct watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};

    return epoll_ctl(loop.epoll_fd, operation, watch->fd, &event) < 0 ? -errno : 0;
}

int watch_edges(struct watch *watch, int fd, struct task *task)
{
    *watch = (struct watch){.task = task, .fd = fd};
    return control(EPOLL_CTL_ADD, watch, EDGES);
}

int watch_levels(struct watch *watch, int fd, struct task *task, uint32_t events)
{
    if (watch->fd == fd)
        return control(EPOLL_CTL_MOD, watch, events);
    *watch = (struct watch){.task = task, .fd = fd};
    return control(EPOLL_CTL_ADD, watch, events);
}

int watch_move(struct watch *to, struct watch *from)
{
    *to = *from;
    *from = WATCH_CLOSED;
    return control(EPOLL_CTL_MOD, to, EDGES);
}

void watch_close(struct watch *watch)
{
    /* No watched descriptor has a copy, so closing it also takes it out of the epoll set. */
    auto_close(&watch->fd);
    *watch = WATCH_CLOSED;
}

int loop_open(void)
{
    TAILQ_INIT(&loop.awake);
    TAILQ_INIT(&loop.yielded);
    TAILQ_INIT(&loop.awaiting_lull);
    timers_advance(clock_monotonic());
    loop.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return loop.epoll_fd < 0 ? -errno : 0;
}

static void note_event(const struct epoll_event *event)
{
    struct watch *watch = event->data.ptr;
    bool broken = event->events & (EPOLLHUP | EPOLLERR);

    watch->broken |= broken;
    watch->peer_closed |= broken || (event->events & EPOLLRDHUP);
    watch->readable |= watch->peer_closed || (event->events & EPOLLIN);
    watch->writable |= broken || (event->events & EPOLLOUT);
    task_wake(watch->task);
}

static void wake_all(struct task_queue *queue)
{
    for (struct task *task; (task = TAILQ_FIRST(queue));) {
        task_cancel(task);
        task_wake(task);
    }
}

static void run_awake(void)
{
    for (struct task *task; (task = TAILQ_FIRST(&loop.awake));) {
        task_cancel(task);
        task->run(task);
    }
}

void loop_turn(void)
{
    struct epoll_event events[EVENTS_PER_TURN];
    bool busy = !TAILQ_EMPTY(&loop.awake) || !TAILQ_EMPTY(&loop.yielded) ||
                !TAILQ_EMPTY(&loop.awaiting_lull);
    int count = epoll_wait(loop.epoll_fd, events, EVENTS_PER_TURN, busy ? 0 : timers_wait_ms());

    for (int i = 0; i < count; i++)
        note_event(&events[i]);
    timers_advance(clock_monotonic());

    wake_all(&loop.yielded);
    run_awake();

    /* A turn with one event counts as a lull, so that a lone request never waits. */
    if (count <= 1 || timer_now() >= loop.lull_due) {
        wake_all(&loop.awaiting_lull);
        run_awake();
    }
}

void loop_close(void)
{
    auto_close(&loop.epoll_fd);
    timers_release();
}
