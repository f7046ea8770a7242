#include "gateway/io/timer.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

struct filing {
    uint64_t time; /* Never later than the timer's deadline. */
    struct timer *timer;
};

static __thread struct {
    struct filing *at; /* at[1] is the earliest; at[0] is not used. */
    size_t count, capacity;
    uint64_t now;
} heap;

uint64_t timer_now(void)
{
    return heap.now;
}

static void put(size_t place, struct filing filing)
{
    heap.at[place] = filing;
    filing.timer->place = place;
}

/* Fills the hole at `place` with `filing`, moving it up or down to where it belongs. */
static void settle(size_t place, struct filing filing)
{
    for (; place > 1 && heap.at[place / 2].time > filing.time; place /= 2)
        put(place, heap.at[place / 2]);

    for (size_t child; (child = place * 2) <= heap.count; place = child) {
        if (child < heap.count && heap.at[child + 1].time < heap.at[child].time)
            child++;
        if (heap.at[child].time >= filing.time)
            break;
        put(place, heap.at[child]);
    }
    put(place, filing);
}

static size_t add_place(void)
{
    if (++heap.count >= heap.capacity) {
        heap.capacity = heap.count * 2;
        heap.at = xreallocarray(heap.at, heap.capacity, sizeof(*heap.at));
    }
    return heap.count;
}

void timer_start(struct timer *timer, uint64_t delay)
{
    timer->deadline = heap.now + delay;
    if (timer->place && heap.at[timer->place].time <= timer->deadline)
        return;
    settle(timer->place ?: add_place(), (struct filing){timer->deadline, timer});
}

static void unfile(struct timer *timer)
{
    struct filing last = heap.at[heap.count--];

    if (last.timer != timer)
        settle(timer->place, last);
    timer->place = 0;
}

void timer_release(struct timer *timer)
{
    timer_stop(timer);
    if (timer->place)
        unfile(timer);
}

void timers_advance(uint64_t now)
{
    heap.now = now;
    while (heap.count && heap.at[1].time <= now) {
        struct timer *timer = heap.at[1].timer;

        if (timer->deadline > now) {
            settle(1, (struct filing){timer->deadline, timer});
            continue;
        }
        unfile(timer);
        if (timer->deadline)
            task_wake(timer->task);
    }
}

int timers_wait_ms(void)
{
    if (!heap.count)
        return -1;

    uint64_t wait = heap.at[1].time - heap.now;

    return (int)(((wait < HOUR ? wait : HOUR) + MSEC - 1) / MSEC);
}

void timers_release(void)
{
    free(TAKE_PTR(heap.at));
    heap.count = heap.capacity = 0;
}
