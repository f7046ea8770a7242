#include "guard/watch/folders.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/mounts.h"
#include "guard/held/holds.h"
#include "guard/watch/events.h"
#include "guard/watch/examine.h"
#include "guard/watch/listings.h"

#define MARKS_AT_A_TIME 32

struct listed {
    ino_t inode; /* 0 if a change might not show. */
    struct timespec ctime;
};

static struct hashmap unmarked;
static char **waiting; /* Outer folders come first. */
static size_t waiting_count, next_waiting;
static bool surveyed;

static void note_unmarked(const char *path, const struct stat *status)
{
    struct listed *listed = NEW(struct listed);

    *listed = (struct listed){ctime_is_settled(status) ? status->st_ino : 0, status->st_ctim};
    free(hashmap_put(&unmarked, slice_of(path), listed));
}

bool folder_is_unmarked(const char *path)
{
    return hashmap_get(&unmarked, slice_of(path)) != NULL;
}

static bool look_at_ctime(const char *path)
{
    const struct listed *listed = hashmap_get(&unmarked, slice_of(path));
    struct stat status;

    if (listed && (lstat(path, &status) < 0 || status.st_ino != listed->inode ||
                   time_compare(status.st_ctim, listed->ctime) != 0)) {
        free(hashmap_remove(&unmarked, slice_of(path)));
        examine_again(path, mounts_have_started() ? BY_RUN_UNLESS_COVERED : BY_USER);
    }
    return folder_is_unmarked(path);
}

int folder_enter(const char *path, const struct stat *status, struct buffer *names)
{
    if (!surveyed) {
        note_unmarked(path, status);
        *ARRAY_PUSH(waiting, waiting_count) = xstrdup(path);
        return listing_recall(path, status, names);
    }

    AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    if (folder < 0)
        return folder;
    free(hashmap_remove(&unmarked, slice_of(path)));
    if (events_watch(folder, path, held_length(path) > 0) < 0) {
        note_unmarked(path, status);
        rounds_add(path, look_at_ctime);
    }
    return listing_read(folder, names);
}

static void mark(const char *path)
{
    AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    bool marked = folder >= 0 && events_watch(folder, path, false) == 0;

    if (look_at_ctime(path) && !marked)
        rounds_add(path, look_at_ctime);
    else if (marked)
        free(hashmap_remove(&unmarked, slice_of(path)));
}

/* Of btrfs subvolumes, fanotify takes only the one that is marked first. */
void folders_end_survey(void)
{
    surveyed = true;
    if (folder_is_unmarked(plan.workdir))
        mark(plan.workdir);
}

bool folders_mark_some(void)
{
    for (int i = 0; i < MARKS_AT_A_TIME && next_waiting < waiting_count; i++) {
        AUTO(free) char *path = waiting[next_waiting++];

        mark(path);
    }
    examine_finish_batch();
    return next_waiting < waiting_count;
}

void folders_check_waiting(void)
{
    while (next_waiting < waiting_count)
        look_at_ctime(waiting[next_waiting++]);
    examine_finish_batch();
}
