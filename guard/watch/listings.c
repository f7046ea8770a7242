#include "guard/watch/listings.h"

#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/plan.h"
#include "guard/held/holds.h"
#include "guard/held/secrets.h"

/* The file is a heading, and then for each folder: its path, its stamp and its names. */
#define FILE_NAME "folders.cache"
#define VERSION_LINE "tower folders 1\n"
#define MAX_FILE_SIZE ((size_t)256 << 20)

struct stamp {
    int64_t inode, seconds, nanoseconds;
};

static struct buffer loaded, used;
static struct hashmap stamps; /* From a path to its stamp in `loaded`. */
static bool has_news;

bool name_matters(const char *name)
{
    return strcasecmp(name, "HEAD") == 0 || strcasecmp(name, ".git") == 0 || may_be_held(name) ||
           is_secret_name(name);
}

bool ctime_is_settled(const struct stat *status)
{
    const struct timespec *time = &status->st_ctim;
    uint64_t step = time->tv_nsec ? 20 * MSEC : 2 * SECOND;

    return time->tv_sec * SECOND + time->tv_nsec / 1000 + step < clock_realtime();
}

static void append_patterns(struct buffer *text, const struct row *list)
{
    for (const struct row *row = list; row->pattern; row++)
        buffer_printf(text, "%s %d\n", row->pattern, row->kind);
}

void listings_load(void)
{
    AUTO(free) char *path = path_join(plan.state, FILE_NAME);

    /* Under other lists, other names matter. */
    buffer_printf(&used, VERSION_LINE);
    append_patterns(&used, autorun_rows);
    append_patterns(&used, secret_rows);
    buffer_append_uint(&used, 0, 1);
    file_read(path, MAX_FILE_SIZE, &loaded);

    struct cursor cursor = cursor_of(buffer_slice(&loaded));
    if (!cursor_accept(&cursor, buffer_slice(&used)))
        return;
    while (cursor.rest.len && !cursor.failed) {
        struct slice folder = cursor_sized(&cursor, 2);
        struct slice stamp = cursor_take(&cursor, sizeof(struct stamp));

        cursor_sized(&cursor, 4);
        if (!cursor.failed)
            hashmap_put(&stamps, folder, (void *)stamp.ptr);
    }
}

void listings_save(void)
{
    AUTO(free) char *path = path_join(plan.state, FILE_NAME);

    if (has_news)
        beneath_write(AT_FDCWD, path, buffer_slice(&used), 0600);
    hashmap_clear(&stamps, NULL);
    buffer_release(&loaded);
    buffer_release(&used);
}

static int append_names(int folder, bool with_links, struct buffer *names)
{
    AUTO(closedir) DIR *listing = beneath_list(folder, "");

    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN ||
            (with_links && entry->d_type != DT_REG) || name_matters(entry->d_name))
            buffer_append(names, (struct slice){entry->d_name, strlen(entry->d_name) + 1});
    return 0;
}

int listing_read(int folder, struct buffer *names)
{
    return append_names(folder, true, names);
}

int listing_recall(const char *path, const struct stat *status, struct buffer *names)
{
    struct stamp now = {(int64_t)status->st_ino, status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    const char *stamp = hashmap_get(&stamps, slice_of(path));

    if (stamp && memcmp(stamp, &now, sizeof(now)) == 0) {
        struct cursor rest = cursor_of(
            slice_skip(buffer_slice(&loaded), stamp + sizeof(now) - buffer_slice(&loaded).ptr));

        buffer_append(names, cursor_sized(&rest, 4));
    } else {
        bool settled = ctime_is_settled(status);
        AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
        int listed = append_names(folder, false, names);

        if (listed < 0 || !settled)
            return listed;
        has_news = true;
    }
    buffer_append_sized(&used, slice_of(path), 2);
    buffer_append(&used, (struct slice){(const char *)&now, sizeof(now)});
    buffer_append_sized(&used, buffer_slice(names), 4);
    return 0;
}
