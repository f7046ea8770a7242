#include "gateway/io/loop.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "gateway/io/timer.h"
#include "tests/unit/unit.h"

static struct buffer order;

static void run_link(struct task *task)
{
    (void)task;
    buffer_append(&order, SLICE("L"));
}

static struct task link_task = {run_link};

static void run_request(struct task *task)
{
    (void)task;
    buffer_append(&order, SLICE("r"));
    task_wake(&link_task);
}

static void run_nothing(struct task *task)
{
    (void)task;
}

static void run_greedy(struct task *task)
{
    buffer_append(&order, SLICE("g"));
    task_yield(task);
}

TEST(a_link_runs_once_behind_all_requests_and_a_yield_waits_a_turn)
{
    struct task first = {run_request}, greedy = {run_greedy}, second = {run_request};
    struct task cancelled = {run_greedy};

    assert_int_equal(loop_open(), 0);
    task_wake(&first);
    task_wake(&greedy);
    task_wake(&cancelled);
    task_wake(&second);
    task_wake(&first);
    task_cancel(&cancelled);
    loop_turn();
    assert_string_equal(buffer_string(&order), "rgrL");
    loop_turn();
    assert_string_equal(buffer_string(&order), "rgrLg");
    loop_close();
}

TEST(events_reach_a_watch_after_it_has_moved)
{
    struct watch before, after;
    int pair[2];

    assert_int_equal(loop_open(), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    assert_int_equal(watch_edges(&before, pair[0], &link_task), 0);
    loop_turn();
    assert_true(before.writable && !before.readable);

    assert_int_equal(watch_move(&after, &before), 0);
    shutdown(pair[1], SHUT_WR);
    loop_turn();
    assert_true(after.readable && after.peer_closed && !after.broken && !before.readable);
    close(pair[1]);
    loop_turn();
    assert_true(after.broken);
    watch_close(&after);
    loop_close();
}

TEST(a_task_that_waits_for_a_lull_runs_at_once_in_a_quiet_turn_and_soon_in_busy_ones)
{
    struct task idle = {run_link}, readers[2] = {{run_nothing}, {run_nothing}};
    struct watch watches[2] = {WATCH_CLOSED, WATCH_CLOSED};
    int pair[2], turns = 0;

    assert_int_equal(loop_open(), 0);
    task_wake_in_lull(&idle);
    loop_turn();
    assert_null(idle.queue);

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(watch_levels(&watches[i], pair[i], &readers[i], EPOLLOUT), 0);

    uint64_t began = timer_now();
    for (task_wake_in_lull(&idle); idle.queue; loop_turn())
        assert_true(++turns < 10000000);
    assert_true(timer_now() - began >= MSEC / 2);
    watch_close(&watches[0]);
    watch_close(&watches[1]);
    loop_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_runs_once_behind_all_requests_and_a_yield_waits_a_turn),
        cmocka_unit_test(events_reach_a_watch_after_it_has_moved),
        cmocka_unit_test(
            a_task_that_waits_for_a_lull_runs_at_once_in_a_quiet_turn_and_soon_in_busy_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
