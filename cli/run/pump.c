#include "cli/run/pump.h"

#include <sys/socket.h>

#include "common/base/cleanup.h"

/* O_NONBLOCK on the caller's socket would change it for the caller too. */
static ssize_t read_now(int fd, char *data, size_t size)
{
    ssize_t count = recv(fd, data, size, MSG_DONTWAIT);

    return count < 0 && errno == ENOTSOCK ? read(fd, data, size) : count;
}

static ssize_t write_now(int fd, const char *data, size_t len)
{
    ssize_t count = send(fd, data, len, MSG_DONTWAIT | MSG_NOSIGNAL);

    return count < 0 && errno == ENOTSOCK ? write(fd, data, len) : count;
}

void pump_open(struct pump *pump, int from, int to)
{
    pump->from = from;
    pump->to = to;
    pump->answers = NULL;
    pump->start = pump->end = 0;
}

void pump_close(struct pump *pump)
{
    auto_close(&pump->from);
    auto_close(&pump->to);
    pump->start = pump->end = 0;
}

struct pollfd pump_wait(const struct pump *pump)
{
    return pump->start < pump->end ? (struct pollfd){pump->to, POLLOUT}
                                   : (struct pollfd){pump->from, POLLIN};
}

struct slice pump_step(struct pump *pump)
{
    struct slice fresh = {pump->data, 0};
    ssize_t count = 1;

    if (pump->start == pump->end) {
        count = read_now(pump->from, pump->data, sizeof(pump->data));
        fresh.len = count > 0 ? count : 0;
        if (pump->answers)
            fresh.len = answer_filter_apply(pump->answers, pump->data, fresh.len);
        pump->start = 0;
        pump->end = fresh.len;
    }
    if (count > 0 && pump->end == 0)
        return fresh;
    if (count > 0)
        count = write_now(pump->to, pump->data + pump->start, pump->end - pump->start);

    if (count > 0)
        pump->start += count;
    else if (count == 0 || errno != EAGAIN)
        pump_close(pump);
    return fresh;
}

void pump_drain(struct pump *pump)
{
    while (pump_is_open(pump)) {
        bool was_empty = pump->start == pump->end;

        if (pump_step(pump).len == 0 && was_empty)
            pump_close(pump);
        else if (pump->start < pump->end)
            return;
    }
}
