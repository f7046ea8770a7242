#include "sandbox/life.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "sandbox/call.h"

#define STOP_GRACE (5 * SECOND)
#define SWEEP_LIMIT (10 * MINUTE)

/* The first reason stands. */
static void end_after(struct life *life, uint64_t grace, const char *why)
{
    uint64_t time = clock_monotonic() + grace;

    if (life->gone)
        return;
    if (!life->why)
        life->why = xstrdup(why);
    if (life->kill_time == 0 || time < life->kill_time)
        life->kill_time = time;
}

static void fail(struct life *life, const struct error *error)
{
    if (!*life->failure.message)
        life->failure = *error;
    end_after(life, 0, error->message);
}

static int order(struct life *life, enum reaper_order what, const struct fd_list *fds)
{
    return packet_send(life->children, &what, sizeof(what), fds);
}

static void stop(struct life *life, const char *by)
{
    AUTO(free) char *why = xasprintf("stopped by %.100s", by);

    order(life, REAPER_STOP, NULL);
    end_after(life, STOP_GRACE, why);
}

static int let_exec(struct life *life, struct call *call)
{
    AUTO(close) int ours = -1;
    AUTO(close) int theirs = -1;

    if (life->why || life->gone || packet_pair(&ours, &theirs) < 0 ||
        order(life, REAPER_EXEC, FD_LIST(theirs)) < 0)
        return error_set(&call->error, ESRCH, "the run is ending, or takes no command now");
    call_answer(call, NULL, FD_LIST(ours, life->run.devpts));
    return 0;
}

/* Only root reaches the door: the service on a caller's behalf, and the agent. */
static int serve_door(struct life *life, struct call *call)
{
    if (strcmp(call->method, "run.exec") == 0)
        return let_exec(life, call);
    if (strcmp(call->method, "run.stop") == 0) {
        stop(life, json_text_at(call->params, "by") ?: "root");
        call_answer(call, NULL, FD_LIST(life->over[0]));
    } else if (strcmp(call->method, "listener") == 0) {
        call_answer(call, NULL, &life->lease.doors);
    } else {
        call_answer(call,
                    json_pack("{s:s,s:s,s:I}", "sandbox", life->lease.sandbox, "operator",
                              life->lease.who->name, "uid", (json_int_t)life->run.user.uid),
                    NULL);
    }
    return 0;
}

static void hear_door(struct life *life)
{
    AUTO(call_close) struct call call;

    call_open(&call, accept4(life->door, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (call_read(&call, NULL) < 0 || serve_door(life, &call) < 0)
        call_refuse(&call);
}

static void hear_children(struct life *life)
{
    AUTO(fd_list_close) struct fd_list fds = {0};
    struct news news;

    if (packet_receive(life->children, &news, sizeof(news), &fds) < 0) {
        auto_close(&life->children);
        life->gone |= life->reaper < 0;
        return;
    }
    news.error.message[sizeof(news.error.message) - 1] = '\0';
    if (news.kind == NEWS_BORN && life->reaper < 0 && fds.count == 1)
        life->reaper = TAKE_FD(fds.fds[0]);
    else if (news.kind == NEWS_FAILED)
        fail(life, &news.error);
    else if (news.kind == NEWS_ENDED)
        life->wait_status = news.wait_status;
    else if (news.kind == NEWS_ABANDONED)
        end_after(life, 0, "`tower run` was killed");
    else if (news.kind == NEWS_USER_NAMESPACE)
        life->refused_user_namespaces = true;
}

static void hear_guard(struct life *life)
{
    struct guard_process *guard = &life->guard;

    guard_hear(guard);
    if (*guard->failure.message)
        fail(life, &guard->failure);
    if (!life->log_is_away)
        life->log_is_away = lease_log_disarmed(&life->lease, guard->disarmed, SECOND) < 0;
}

static void hear_caller(struct life *life)
{
    life->caller = -1;
    end_after(life, 0, "`tower run` was killed");
}

static void hear_signal(struct life *life)
{
    struct signalfd_siginfo ignored;

    if (read(life->signals, &ignored, sizeof(ignored)) > 0)
        stop(life, "a signal to its keeper");
}

static void hear_reaper(struct life *life)
{
    life->gone = true;
}

/* Waits for one event, or until `deadline` if that is not 0. */
static void take_turn(struct life *life, uint64_t deadline)
{
    /* In order of precedence: what the children and the guard said comes before their end. */
    static void (*const hear[])(struct life *) = {hear_children, hear_guard,  hear_reaper,
                                                  hear_caller,   hear_signal, hear_door};
    struct pollfd waits[] = {
        {life->children, POLLIN},
        {life->guard.notes, POLLIN},
        {life->gone ? -1 : life->reaper, POLLIN},
        {life->caller, POLLRDHUP},
        {life->signals, POLLIN},
        {life->door, POLLIN},
    };
    uint64_t now = clock_monotonic(), left = deadline > now ? deadline - now : 0;

    poll(waits, ARRAY_LEN(waits), deadline == 0 ? -1 : (int)(left / MSEC) + 1);
    for (size_t i = 0; i < ARRAY_LEN(waits); i++)
        if (waits[i].revents)
            return hear[i](life);
}

void life_follow(struct life *life)
{
    while (!life->gone) {
        bool due = life->kill_time != 0 && life->kill_time <= clock_monotonic();

        /* At each turn, since the reaper may be born after the first. */
        if (due)
            file_write_at(life->run.cgroup, "cgroup.kill", "1");
        take_turn(life, due ? 0 : life->kill_time);
    }

    uint64_t deadline = clock_monotonic() + SWEEP_LIMIT;
    shutdown(life->guard.notes, SHUT_WR);
    while (life->guard.notes >= 0 && clock_monotonic() < deadline)
        take_turn(life, deadline);
    if (life->guard.notes >= 0)
        fail(life, &(struct error){.message = "the run's guard (tower-guard) did not finish. Check "
                                              "what the run left in the working folder"});
}
