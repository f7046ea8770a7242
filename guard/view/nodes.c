#include "guard/view/nodes.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/path.h"
#include "guard/view/classify.h"

static struct hashmap named;

static char *key_of(const struct view_node *parent, const char *name)
{
    return xasprintf("%p/%s", (const void *)parent, name);
}

static void give_name(struct view_node *node, struct view_node *parent, const char *name)
{
    AUTO(free) char *key = key_of(parent, name);

    node->parent = parent;
    node->name = xstrdup(name);
    if (parent)
        parent->references++;
    hashmap_put(&named, slice_of(key), node);
}

static struct view_node *take_name(struct view_node *parent, const char *name)
{
    AUTO(free) char *key = key_of(parent, name);
    struct view_node *node = hashmap_remove(&named, slice_of(key));

    if (node)
        free(TAKE_PTR(node->name));
    return node;
}

void node_remove(struct view_node *parent, const char *name)
{
    take_name(parent, name);
}

bool node_is_outdated(const struct view_node *node, const struct stat *status, bool is_text)
{
    struct stat open;

    /* A cover is mounted, and so keeps its node. */
    return node->parent && fstat(node->fd, &open) == 0 &&
           (is_text || open.st_ino != status->st_ino || open.st_dev != status->st_dev);
}

struct view_node *node_look_up(struct cover *cover, struct view_node *parent, const char *name,
                               const struct stat *status, bool is_text)
{
    AUTO(free) char *key = key_of(parent, name);
    struct view_node *node = hashmap_get(&named, slice_of(key));
    mode_t type = status->st_mode & S_IFMT;

    if (!node || node->type != type || node_is_outdated(node, status, is_text)) {
        node_remove(parent, name);
        node = NEW(struct view_node);
        *node = (struct view_node){.cover = cover, .type = type, .fd = -1};
        give_name(node, parent, name);
    }
    node->references++;
    return node;
}

void node_forget(struct view_node *node, uint64_t count)
{
    while (node && (node->references -= count) == 0) {
        AUTO(free) struct view_node *forgotten = node;

        if (node->name)
            take_name(node->parent, node->name);
        auto_close(&node->fd);
        node = node->parent;
        count = 1;
    }
}

struct view_node *node_move(struct view_node *parent, const char *name,
                            struct view_node *new_parent, const char *new_name)
{
    struct view_node *node = take_name(parent, name);

    node_remove(new_parent, new_name);
    if (node) {
        give_name(node, new_parent, new_name);
        node_forget(parent, 1);
    }
    return node;
}

struct place node_place(const struct view_node *node, const char *name, mode_t type)
{
    AUTO(free) char *inner = xstrdup(name ?: "");
    bool is_gone = false;

    for (const struct view_node *step = node; step->parent; step = step->parent) {
        AUTO(free) char *below = inner;

        is_gone |= !step->name;
        inner = path_join(step->name ?: "gone", below);
    }

    struct place place = place_at(node->cover, inner, type);
    place.hidden |= is_gone;
    place.fixed |= is_gone;
    return place;
}

void node_opened(struct view_node *node, int fd)
{
    auto_close(&node->fd);
    node->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    node->open_count++;
}

void node_closed(struct view_node *node)
{
    if (--node->open_count == 0)
        auto_close(&node->fd);
}
