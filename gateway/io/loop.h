/* A worker's event loop. Each thread has its own, and nothing here is shared between threads.
 *
 * All work is done by tasks. A descriptor that turns ready or a timer that runs out only wakes a
 * task, which then looks at its own state and goes as far as it can. No event calls into its
 * owner, so a task may free whatever it owns, itself included.
 *
 * Tasks run in the order in which they were woken. A link that the first request of a turn wakes
 * therefore runs after all the others, and sends their calls in one write. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct task {
    void (*run)(struct task *task);
    struct task_queue *queue; /* NULL while it sleeps. */
    TAILQ_ENTRY(task) entry;
};

void task_wake(struct task *task);

/* Runs it again in the next turn, after everyone else has had theirs. */
void task_yield(struct task *task);

/* Runs it once the loop has caught up with its events, or within about half a millisecond. */
void task_wake_in_lull(struct task *task);

void task_cancel(struct task *task);

/* Events set the flags. The owner clears `readable` and `writable` when the kernel says so. */
struct watch {
    struct task *task;
    int fd;
    bool readable, writable;
    bool peer_closed; /* A FIN has arrived, perhaps behind unread bytes. */
    bool broken;      /* Reset, or closed both ways. */
};

#define WATCH_CLOSED ((struct watch){.fd = -1})

/* Edge-triggered in both directions, so one call lasts for the socket's life. */
int watch_edges(struct watch *watch, int fd, struct task *task);

/* Level-triggered, for EPOLLIN and EPOLLOUT as given. Call it again to change them. */
int watch_levels(struct watch *watch, int fd, struct task *task, uint32_t events);

/* Hands an edge-triggered watch to another place in memory. */
int watch_move(struct watch *to, struct watch *from);

void watch_close(struct watch *watch);

int loop_open(void);

/* Waits for events, and runs tasks until none is awake. */
void loop_turn(void);

void loop_close(void);
