#include "gateway/io/timer.h"

#include "common/base/clock.h"
#include "tests/unit/unit.h"

#define COUNT 200

static struct subject {
    struct task task;
    struct timer timer;
} subjects[COUNT];

static uint32_t next_random(uint32_t below)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % below;
}

static void disturb(struct timer *timer)
{
    uint32_t choice = next_random(8);

    if (choice == 0)
        timer_stop(timer);
    else if (choice == 1)
        timer_release(timer);
    else
        timer_start(timer, (1 + next_random(300)) * MSEC);
}

TEST(a_task_is_woken_exactly_when_its_latest_deadline_has_passed)
{
    size_t woken = 0;

    assert_int_equal(loop_open(), 0);
    for (size_t i = 0; i < COUNT; i++)
        subjects[i].timer.task = &subjects[i].task;

    for (int round = 0; round < 5000; round++) {
        for (int i = 0; i < 5; i++)
            disturb(&subjects[next_random(COUNT)].timer);

        uint64_t before = timer_now();
        int wait = timers_wait_ms();

        timers_advance(before + next_random(5) * MSEC);
        for (struct subject *each = subjects; each < subjects + COUNT; each++) {
            assert_int_equal(each->task.queue != NULL, timer_expired(&each->timer));
            if (each->timer.deadline)
                assert_in_range(wait, 0, (each->timer.deadline - before) / MSEC);
            if (timer_expired(&each->timer)) {
                woken++;
                timer_stop(&each->timer);
                task_cancel(&each->task);
            }
        }
    }
    assert_true(woken > 1000);
    loop_close();
}

TEST(without_timers_the_loop_sleeps_for_good)
{
    struct timer timer = {0};

    assert_int_equal(loop_open(), 0);
    timer_start(&timer, 1);
    assert_int_equal(timers_wait_ms(), 1);
    timer_release(&timer);
    assert_int_equal(timers_wait_ms(), -1);
    loop_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_is_woken_exactly_when_its_latest_deadline_has_passed),
        cmocka_unit_test(without_timers_the_loop_sleeps_for_good),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
