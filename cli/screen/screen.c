#include "cli/screen/screen.h"

#include <string.h>
#include <sys/eventfd.h>

/* As much as a pseudo-terminal holds. */
#define MOST_AT_ONCE ((size_t)64 * 1024)

/* By name, since ssh passes on a locale that need not be installed. */
static bool locale_is_utf_8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *locale = getenv(names[i]);

        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

int screen_open(struct screen *screen, int from, int to)
{
    *screen = (struct screen){from, to, {.may_be_eight_bit = !locale_is_utf_8()}};
    screen->written = from < 0 || to < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    return screen->written < 0 ? -errno : 0;
}

/* What a terminal that has hung up does not take is dropped. */
static void write_shown(struct screen *screen)
{
    while (buffer_len(&screen->shown) > 0) {
        struct slice rest = buffer_slice(&screen->shown);
        ssize_t count = write(screen->to, rest.ptr, rest.len);

        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            poll(&(struct pollfd){screen->to, POLLOUT}, 1, -1);
        else
            buffer_consume(&screen->shown, count > 0 ? (size_t)count : rest.len);
    }
}

static void *run_writer(void *context)
{
    struct screen *screen = context;

    write_shown(screen);
    eventfd_write(screen->written, 1);
    return NULL;
}

/* A run that has used up the user's processes leaves no room for a thread. */
static void start_writer(struct screen *screen)
{
    screen->has_writer = buffer_len(&screen->shown) > 0 &&
                         pthread_create(&screen->writer, NULL, run_writer, screen) == 0;
    if (!screen->has_writer)
        write_shown(screen);
}

static void await_writer(struct screen *screen)
{
    eventfd_t count;

    if (!screen->has_writer)
        return;
    pthread_join(screen->writer, NULL);
    eventfd_read(screen->written, &count);
    screen->has_writer = false;
}

/* Gives false if nothing was printed. */
static bool take_printed(struct screen *screen)
{
    char printed[4096];
    size_t total = 0;

    for (ssize_t count;
         total < MOST_AT_ONCE && (count = read(screen->from, printed, sizeof(printed))) > 0;
         total += count)
        screen_filter_feed(&screen->filter, (struct slice){printed, count}, &screen->shown);
    return total > 0;
}

struct pollfd screen_wait(const struct screen *screen)
{
    return (struct pollfd){screen->has_writer ? screen->written : screen->from, POLLIN};
}

void screen_step(struct screen *screen)
{
    await_writer(screen);
    take_printed(screen);
    start_writer(screen);
}

void screen_drain(struct screen *screen)
{
    if (screen->has_writer && poll(&(struct pollfd){screen->written, POLLIN}, 1, 0) <= 0)
        return;
    await_writer(screen);
    while (screen_is_open(screen) && !screen->has_writer) {
        bool was_printed = take_printed(screen);

        if (!was_printed)
            screen_filter_finish(&screen->filter, &screen->shown);
        if (!was_printed && buffer_len(&screen->shown) == 0)
            screen_close(screen);
        start_writer(screen);
    }
}

void screen_leave(struct screen *screen)
{
    await_writer(screen);
    take_printed(screen);
    screen_modes_undo(&screen->filter.modes, &screen->shown);
    write_shown(screen);
}

void screen_return(struct screen *screen)
{
    screen_modes_redo(&screen->filter.modes, &screen->shown);
    write_shown(screen);
}

void screen_close(struct screen *screen)
{
    if (screen->has_writer) {
        pthread_cancel(screen->writer);
        pthread_join(screen->writer, NULL);
    }
    buffer_release(&screen->shown);
    buffer_release(&screen->filter.sequence);
    auto_close(&screen->from);
    auto_close(&screen->to);
    auto_close(&screen->written);
    *screen = SCREEN_CLOSED;
}
