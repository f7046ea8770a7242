#include "guard/cover/aside.h"

#include <stdio.h>

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/company.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/cover.h"

#define FOLDER "aside"

int aside_folder(bool make)
{
    static int fd = -1;

    if (fd < 0) {
        AUTO(free) char *path = path_join(plan.state, FOLDER);

        if (make)
            mkdir(path, 0700);
        fd = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    }
    return fd;
}

char *aside_name(const char *path)
{
    AUTO(buffer_release) struct buffer stored = {0};
    struct slice name;

    for (struct slice rest = slice_skip(slice_of(path), 1); rest.len;) {
        slice_cut(rest, '/', &name, &rest);

        bool marked =
            name.ptr[0] == '.' || name.ptr[0] == '_' || slice_equal_nocase(name, SLICE("HEAD"));
        buffer_printf(&stored, "%s%.*s%s", marked ? "_" : "", SLICE_ARG(name), rest.len ? "/" : "");
    }
    return xstrdup(buffer_string(&stored));
}

const char *aside_entry_name(const char *stored)
{
    return stored + (stored[0] == '_');
}

int aside_write(const char *path, struct slice text)
{
    AUTO(free) char *stored = aside_name(path);

    cover_show_aside();
    return beneath_write(aside_folder(true), stored, text, 0644);
}

void aside_note(const char *path, const char *kept_as, const char *what)
{
    AUTO(free) char *stored = aside_name(kept_as);
    AUTO(free) char *kept = xasprintf("%s/" FOLDER "/%s", plan.state, stored);

    note_disarmed(path, what, kept);
}

/* A file that was copied aside, and that the run may still be writing. */
struct copied {
    int source;
    bool is_written;
    struct stat version;
};

static struct hashmap copies;

static void release_copied(struct copied *copied)
{
    if (copied)
        auto_close(&copied->source);
    free(copied);
}

static int copy(struct copied *copied, const char *path)
{
    AUTO(free) char *stored = aside_name(path);
    struct stat now;

    copied->is_written = fd_has_writer(copied->source);
    if (fstat(copied->source, &now) < 0)
        return -errno;
    if (now.st_mode == copied->version.st_mode && now.st_size == copied->version.st_size &&
        time_compare(now.st_mtim, copied->version.st_mtim) == 0)
        return 0;
    copied->version = now;
    return beneath_copy(copied->source, aside_folder(true), stored, now.st_mode);
}

static bool copy_again(const char *path)
{
    struct copied *copied = hashmap_get(&copies, slice_of(path));

    if (copied && copy(copied, path) == 0 && copied->is_written)
        return true;
    release_copied(hashmap_remove(&copies, slice_of(path)));
    return false;
}

/* A second name for the file where that can be, so that what is still being written is kept too. */
static int keep(int file, const struct stat *status, const char *path)
{
    AUTO(free) char *stored = aside_name(path);
    AUTO(close) int parent = beneath_make_parent(aside_folder(true), stored, 0755);

    if (parent < 0)
        return parent;
    if (S_ISLNK(status->st_mode)) {
        AUTO(free) char *target = fd_link_target(file), *inside = plan_to_inside(path);
        AUTO(free) char *folder = path_parent(inside), *whole = path_join(folder, target ?: "");

        return !target ? -EINVAL
                       : beneath_link(*target == '/' ? target : whole, parent, path_name(stored));
    }
    if (!S_ISREG(status->st_mode))
        return -EINVAL;

    unlinkat(parent, path_name(stored), 0);
    if (linkat(AT_FDCWD, fd_path(file).text, parent, path_name(stored), AT_SYMLINK_FOLLOW) == 0)
        return 0;

    struct copied *copied = NEW(struct copied);
    *copied = (struct copied){beneath_open(file, "", O_RDONLY, 0), .is_written = true};
    release_copied(hashmap_put(&copies, slice_of(path), copied));
    rounds_add(path, copy_again);
    return copy(copied, path);
}

static char *inside_path(const char *path)
{
    return xasprintf(ASIDE_INSIDE "%s", path);
}

void aside_take(const char *path, const char *what, bool leave_link)
{
    AUTO(close) int parent = beneath_open_parent(AT_FDCWD, path);
    AUTO(close) int file = beneath_open(parent, path_name(path), O_PATH, 0);
    AUTO(free) char *inside = inside_path(path);
    struct stat status;

    if (file < 0 || fstat(file, &status) < 0 || S_ISDIR(status.st_mode) || aside_is_link(file))
        return;
    fd_allow_owner(parent, S_IRWXU);
    if (keep(file, &status, path) == 0) {
        cover_show_aside();
        if (!leave_link || beneath_link(inside, parent, path_name(path)) < 0)
            unlinkat(parent, path_name(path), 0);
        copy_again(path);
        return aside_note(path, path, what);
    }

    /* On a full disk, say. Under another name it is as harmless. */
    AUTO(free) char *name = unused_name();
    AUTO(free) char *folder = path_parent(path);
    AUTO(free) char *kept = path_join(folder, name);
    if (renameat(parent, path_name(path), parent, name) == 0)
        note_disarmed(path, what, kept);
    else if (unlinkat(parent, path_name(path), 0) == 0 || truncate(fd_path(file).text, 0) == 0)
        note_disarmed(path, what, NULL);
}

int aside_link(const char *path)
{
    AUTO(close) int parent = beneath_open_parent(AT_FDCWD, path);
    AUTO(free) char *inside = inside_path(path);

    return parent < 0 ? parent : symlinkat(inside, parent, path_name(path)) < 0 ? -errno : 0;
}

void aside_unlink(const char *path)
{
    AUTO(close) int fd = beneath_open(AT_FDCWD, path, O_PATH, 0);

    if (aside_is_link(fd) && !company_at(path))
        beneath_remove(AT_FDCWD, path);
}

bool aside_is_inside_path(const char *text)
{
    return text && slice_starts_with(slice_of(text), SLICE(ASIDE_INSIDE "/")) &&
           !strstr(text, "/../");
}

bool aside_is_link(int fd)
{
    AUTO(free) char *target = fd_link_target(fd);

    return aside_is_inside_path(target);
}
