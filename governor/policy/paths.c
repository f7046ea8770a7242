#include "governor/policy/paths.h"

#include "common/base/buffer.h"
#include "common/base/glob.h"
#include "common/base/hashmap.h"
#include "common/base/memory.h"

/* A glob is filed under the text before its first star, cut to a length that fits `stems`. */
#define STEM_MAX 63

enum edge_kind { EDGE_LITERAL, EDGE_GLOB };

struct path_node {
    struct path_node *next_made;
    struct path_node *next_glob; /* With the same parent and stem. */
    struct path_node *any_depth; /* The child for "**". */
    char *glob;
    uint64_t stems; /* Bit n: some glob below this node has a stem of n bytes. */
    uint64_t entered_in;
    bool has_literals, repeats;
    const void **values;
    size_t value_count;
};

struct node_set {
    struct path_node **nodes;
    size_t count;
};

struct path_index {
    struct path_node *root, *last_made;
    size_t node_count;
    struct hashmap edges; /* parent, kind, text -> node */

    /* Scratch for matching. */
    struct buffer key;
    struct node_set sets[2];
    size_t set_capacity;
    uint64_t step;
};

static struct path_node *node_new(struct path_index *index)
{
    struct path_node *node = NEW(struct path_node);

    node->next_made = index->last_made;
    index->last_made = node;
    index->node_count++;
    return node;
}

static struct slice edge_key(struct path_index *index, const struct path_node *parent,
                             enum edge_kind kind, struct slice text)
{
    buffer_clear(&index->key);
    buffer_append_uint(&index->key, (uintptr_t)parent | kind, sizeof(uintptr_t));
    buffer_append(&index->key, text);
    return buffer_slice(&index->key);
}

static struct path_node *glob_child(struct path_index *index, struct path_node *parent,
                                    struct slice stem, struct slice glob)
{
    struct slice key = edge_key(index, parent, EDGE_GLOB, stem);
    struct path_node *child = hashmap_get(&index->edges, key);

    while (child && !slice_equal(slice_of(child->glob), glob))
        child = child->next_glob;
    if (!child) {
        child = node_new(index);
        child->glob = xstrndup(glob.ptr, glob.len);
        child->next_glob = hashmap_put(&index->edges, key, child);
        parent->stems |= UINT64_C(1) << stem.len;
    }
    return child;
}

static struct path_node *child_for(struct path_index *index, struct path_node *parent,
                                   struct slice segment)
{
    struct slice stem, rest, key;
    struct path_node *child;

    if (slice_equal(segment, SLICE("**"))) {
        parent->any_depth = parent->any_depth ?: node_new(index);
        parent->any_depth->repeats = true;
        return parent->any_depth;
    }
    if (slice_cut(segment, '*', &stem, &rest))
        return glob_child(index, parent, slice_head(stem, STEM_MAX), segment);

    key = edge_key(index, parent, EDGE_LITERAL, segment);
    child = hashmap_get(&index->edges, key);
    if (!child) {
        child = node_new(index);
        hashmap_put(&index->edges, key, child);
        parent->has_literals = true;
    }
    return child;
}

void path_index_add(struct path_index **index, struct slice pattern, const void *value)
{
    struct slice segment, rest = slice_skip(pattern, 1);
    struct path_node *node;

    if (!*index) {
        *index = NEW(struct path_index);
        (*index)->root = node_new(*index);
    }
    node = (*index)->root;
    for (bool more = true; more;) {
        more = slice_cut(rest, '/', &segment, &rest);
        node = child_for(*index, node, segment);
    }
    *ARRAY_PUSH(node->values, node->value_count) = value;
}

void path_index_free(struct path_index *index)
{
    if (!index)
        return;
    for (struct path_node *node = index->last_made, *next; node; node = next) {
        next = node->next_made;
        free(node->glob);
        free(node->values);
        free(node);
    }
    hashmap_clear(&index->edges, NULL);
    buffer_release(&index->key);
    free(index->sets[0].nodes);
    free(index->sets[1].nodes);
    free(index);
}

/* "**" may stand for no segment at all, so it is entered along with its parent. */
static void enter(struct path_index *index, struct node_set *set, struct path_node *node)
{
    for (; node && node->entered_in != index->step; node = node->any_depth) {
        node->entered_in = index->step;
        set->nodes[set->count++] = node;
    }
}

static void advance(struct path_index *index, struct path_node *from, struct slice segment,
                    struct node_set *to)
{
    if (from->repeats)
        enter(index, to, from);
    if (from->has_literals)
        enter(index, to, hashmap_get(&index->edges, edge_key(index, from, EDGE_LITERAL, segment)));

    for (uint64_t stems = from->stems; stems; stems &= stems - 1) {
        size_t len = __builtin_ctzll(stems);
        struct slice key;

        if (len > segment.len)
            break;
        key = edge_key(index, from, EDGE_GLOB, slice_head(segment, len));
        for (struct path_node *child = hashmap_get(&index->edges, key); child;
             child = child->next_glob)
            if (glob_matches(slice_of(child->glob), segment))
                enter(index, to, child);
    }
}

static struct node_set *next_set(struct path_index *index)
{
    struct node_set *set = &index->sets[++index->step % 2];

    set->count = 0;
    return set;
}

void path_index_match(struct path_index *index, struct slice path,
                      void (*visit)(void *context, const void *value), void *context)
{
    struct slice segment, rest = slice_skip(path, 1);
    struct node_set *reached;

    if (!index)
        return;
    if (index->set_capacity < index->node_count) {
        index->set_capacity = index->node_count;
        for (size_t i = 0; i < ARRAY_LEN(index->sets); i++)
            index->sets[i].nodes = xreallocarray(index->sets[i].nodes, index->set_capacity,
                                                 sizeof(struct path_node *));
    }

    reached = next_set(index);
    enter(index, reached, index->root);
    for (bool more = true; more && reached->count;) {
        const struct node_set *from = reached;

        more = slice_cut(rest, '/', &segment, &rest);
        reached = next_set(index);
        for (size_t i = 0; i < from->count; i++)
            advance(index, from->nodes[i], segment, reached);
    }

    for (size_t i = 0; i < reached->count; i++)
        for (size_t j = 0; j < reached->nodes[i]->value_count; j++)
            visit(context, reached->nodes[i]->values[j]);
}
