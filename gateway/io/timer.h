/* Deadlines that wake a task, kept in a heap for each thread.
 *
 * A connection moves its deadline several times a request, and nearly always to a later time than
 * the one that it is filed under. That costs one store: the heap finds out when the old time comes,
 * and files it again. */
#pragma once

#include "gateway/io/loop.h"

struct timer {
    struct task *task;
    uint64_t deadline; /* 0 while stopped. */
    size_t place;      /* In the heap, counted from 1; 0 if not there. */
};

/* The monotonic clock as this turn of the loop began. */
uint64_t timer_now(void);

void timer_start(struct timer *timer, uint64_t delay);

static inline void timer_stop(struct timer *timer)
{
    timer->deadline = 0;
}

static inline bool timer_expired(const struct timer *timer)
{
    return timer->deadline && timer->deadline <= timer_now();
}

/* Must come before the timer's memory is freed. */
void timer_release(struct timer *timer);

/* For the loop: sets the time and wakes what is due; says how long to sleep, or -1. */
void timers_advance(uint64_t now);
int timers_wait_ms(void);
void timers_release(void);
