#include "cli/run/feed.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/base/cleanup.h"

#define MOST_AT_ONCE (64 * 1024)

int feed_open(struct feed *feed, int from, bool from_pipe)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *feed = (struct feed){from, ends[1], from_pipe};

    /* With room for one buffer, the pipe is ready for writing only when it is empty. */
    AUTO(close) int theirs = ends[0];
    if (fcntl(feed->to, F_SETPIPE_SZ, 1) < 0 || fchmod(theirs, 0444) < 0)
        return -1;
    return TAKE_FD(theirs);
}

struct pollfd feed_wait(const struct feed *feed)
{
    if (feed->to < 0)
        return (struct pollfd){-1};
    return feed->offered ? (struct pollfd){feed->to, POLLOUT} : (struct pollfd){feed->from, POLLIN};
}

static void take_from_source(struct feed *feed, size_t count)
{
    static char unwanted[MOST_AT_ONCE];
    int left = 0;

    /* Another reader may have taken them meanwhile, and read() would wait for more. */
    if (!feed->from_pipe)
        lseek(feed->from, (off_t)count, SEEK_CUR);
    else if (count > 0 && ioctl(feed->from, FIONREAD, &left) == 0 && left > 0)
        (void)!read(feed->from, unwanted, count);
    feed->offered = 0;
}

void feed_step(struct feed *feed)
{
    struct pollfd reader = {feed->to, POLLOUT};

    if (poll(&reader, 1, 0) > 0 && (reader.revents & POLLERR))
        return feed_close(feed);
    take_from_source(feed, feed->offered);

    off_t position = lseek(feed->from, 0, SEEK_CUR);
    ssize_t count = feed->from_pipe ? tee(feed->from, feed->to, MOST_AT_ONCE, SPLICE_F_NONBLOCK)
                                    : splice(feed->from, &position, feed->to, NULL, MOST_AT_ONCE,
                                             SPLICE_F_NONBLOCK);
    if (count > 0)
        feed->offered = count;
    else if (count == 0 || errno != EAGAIN || !(reader.revents & POLLOUT))
        feed_close(feed);
}

void feed_close(struct feed *feed)
{
    int unread = 0;

    if (feed->to >= 0 && ioctl(feed->to, FIONREAD, &unread) == 0 && (size_t)unread < feed->offered)
        take_from_source(feed, feed->offered - unread);
    auto_close(&feed->to);
}
