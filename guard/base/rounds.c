#include "guard/base/rounds.h"

#include "common/base/clock.h"
#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "guard/base/plan.h"

#define SHORTEST_PAUSE (100 * MSEC)
#define PAUSE_PER_WORK 9 /* So that rounds take a tenth of a processor at most. */

struct stop {
    char *path;
    round_check *check;
};

static struct stop *stops;
static size_t stop_count;
static struct hashmap listed;
static uint64_t due;

static char *key_of(const char *path, round_check *check)
{
    return xasprintf("%p%s", (void *)check, path);
}

void rounds_add(const char *path, round_check *check)
{
    AUTO(free) char *key = key_of(path, check);

    if (!hashmap_put(&listed, slice_of(key), &listed))
        *ARRAY_PUSH(stops, stop_count) = (struct stop){xstrdup(path), check};
}

int rounds_timeout(void)
{
    uint64_t now = clock_monotonic();

    return stop_count == 0 ? -1 : due <= now ? 0 : (int)((due - now) / MSEC) + 1;
}

static void open_the_way(const char *path)
{
    const struct guarded_share *share = plan_share(path);

    if (!share || share->reach != REACH_WRITE)
        return;
    for (const char *end = path + strlen(share->path);; end = strchrnul(end + 1, '/')) {
        AUTO(free) char *step = xstrndup(path, end - path);
        AUTO(close) int folder = beneath_open(AT_FDCWD, step, O_PATH | O_DIRECTORY, 0);
        struct stat status;

        if (fstat(folder, &status) == 0 && time_compare(status.st_ctim, plan.started) >= 0)
            fd_allow_owner(folder, S_IRUSR | S_IXUSR);
        if (!*end)
            return;
    }
}

void rounds_make(void (*before_each)(void), bool last)
{
    uint64_t begun = clock_monotonic();
    size_t planned = stop_count, kept = 0;

    for (size_t i = 0; i < stop_count; i++) {
        struct stop stop = stops[i];
        AUTO(free) char *key = key_of(stop.path, stop.check);

        if (last)
            open_the_way(stop.path);
        before_each();
        if ((i >= planned && !last) || stop.check(stop.path) || last) {
            stops[kept++] = stop;
        } else {
            hashmap_remove(&listed, slice_of(key));
            free(stop.path);
        }
    }
    stop_count = kept;

    uint64_t now = clock_monotonic(), pause = (now - begun) * PAUSE_PER_WORK;
    due = now + (pause > SHORTEST_PAUSE ? pause : SHORTEST_PAUSE);
}
