#include "guard/cover/cover.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/cover/mounts.h"

static struct cover **covers;
static size_t cover_count;
static struct hashmap by_inode;

struct cover *cover_find(const char *path)
{
    struct stat status;
    struct cover *cover =
        lstat(path, &status) == 0 ? hashmap_get(&by_inode, INODE_KEY(&status)) : NULL;
    AUTO(free) char *now = cover ? fd_current_path(cover->fd) : NULL;

    /* A mount lies on one name, and the file may have others. */
    return now && strcmp(now, path) == 0 ? cover : NULL;
}

static struct cover *mount_cover(struct cover wanted, const char *inside)
{
    AUTO(free) char *node = xasprintf("%zu", cover_count);
    struct cover *cover = NEW(struct cover);

    *cover = wanted;
    *ARRAY_PUSH(covers, cover_count) = cover;
    mounts_order(MOUNT_VIEW, inside, node, cover->spared);
    return cover;
}

struct cover *cover_add(enum cover_kind kind, const char *path, const char *spared)
{
    /* A folder of the kept home that only leads to a share would cover that share. */
    if (plan_is_home(path) && plan_has_share_in(path))
        return NULL;

    struct cover *cover = cover_find(path);
    AUTO(close) int fd = cover ? -1 : beneath_open(AT_FDCWD, path, O_PATH, 0);
    struct error error;
    struct stat status;

    if (fd == -EMFILE || fd == -ENFILE) {
        error_format(&error, -fd, "", "cannot guard %s: %m. Share fewer folders with the run",
                     path);
        note_failure(&error);
    }
    if (cover || fd < 0 || fstat(fd, &status) < 0)
        return cover;

    AUTO(free) char *inside = plan_to_inside(path);
    cover = mount_cover(
        (struct cover){
            .kind = kind,
            .path = xstrdup(path),
            .fd = TAKE_FD(fd),
            .is_folder = S_ISDIR(status.st_mode),
            .is_late = mounts_have_started(),
            .is_pinned = spared || plan_has_share_in(path),
            .spared = spared ? xstrdup(spared) : NULL,
        },
        inside);
    hashmap_put(&by_inode, INODE_KEY(&status), cover);
    return cover;
}

struct cover *cover_named(const char *node)
{
    uint64_t index;

    return text_parse_uint(slice_of(node), SIZE_MAX, &index) == 0 && index < cover_count
               ? covers[index]
               : NULL;
}

void cover_lift(struct cover *cover)
{
    AUTO(free) char *path = fd_current_path(cover->fd);
    AUTO(close) int parent = path ? beneath_open_parent(AT_FDCWD, path) : -1;

    if (parent < 0 || cover->is_pinned || cover_find(path) != cover)
        return;
    /* Configuration and hooks go with their repository. Other held files stay, and their cover. */
    if ((cover->kind == COVER_GIT ? beneath_remove(parent, path_name(path))
                                  : unlinkat(parent, path_name(path), AT_REMOVEDIR)) == 0)
        mkdirat(parent, path_name(path), 0755);
}

void cover_show_aside(void)
{
    static bool shown;

    if (shown)
        return;
    shown = true;
    aside_folder(true);

    AUTO(free) char *folder = path_parent(ASIDE_INSIDE);
    AUTO(close) int inside = mounts_open(folder);
    int root = beneath_open(AT_FDCWD, "/", O_PATH, 0);
    mkdirat(inside, path_name(ASIDE_INSIDE), 0755);
    mount_cover((struct cover){COVER_ASIDE, "/", root, .is_folder = true, .is_pinned = true},
                ASIDE_INSIDE);
}

void covers_finish(void)
{
    for (size_t i = 0; i < cover_count; i++) {
        AUTO(free) char *path = fd_current_path(covers[i]->fd);

        if (path)
            aside_unlink(path);
    }
}
