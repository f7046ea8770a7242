#include "common/wire/want.h"

#include "common/base/cursor.h"

#define PACKED_MAX ((size_t)160 * 1024) /* With the head, it must fit a frame. */
#define HEADER_LEN 3

#define KIND(field, most, what)                                                                    \
    {                                                                                              \
        field, most, "a request may name at most " #most " " what "; send it in parts"             \
    }

static const struct {
    const char *field;
    uint16_t most;
    const char *excess;
} kinds[WANT_KINDS] = {
    [WANT_MODEL] = KIND("model", 16, "models"),
    [WANT_SERVER_TOOL] = KIND("server_tool", 16, "server tools"),
    [WANT_FETCH] = KIND("fetch", 64, "hosts to fetch from"),
    [WANT_TOOL] = KIND("tool", 64, "tools"),
    [WANT_MCP_METHOD] = KIND("mcp_method", 16, "MCP methods"),
    [WANT_BRANCH] = KIND("branch", 4096, "refs"),
    [WANT_DELETION] = KIND("deletion", 4096, "refs"),
    [WANT_METHOD] = KIND("method_override", 4, "methods"),
};

const char *want_field(enum want_kind kind)
{
    return kinds[kind].field;
}

void want_list_add(struct want_list *list, enum want_kind kind, struct slice name)
{
    size_t before = buffer_len(&list->packed);

    if (name.len > WANT_NAME_MAX) {
        list->excess = "the name of a model, a tool or a ref may have at most 300 bytes";
        return;
    }
    buffer_append_uint(&list->packed, kind, 1);
    buffer_append_sized(&list->packed, name, HEADER_LEN - 1);

    struct slice entry = slice_skip(buffer_slice(&list->packed), before);

    if (!hashmap_get(&list->listed, entry)) {
        if (list->counts[kind] == kinds[kind].most) {
            list->excess = kinds[kind].excess;
        } else if (buffer_len(&list->packed) > PACKED_MAX) {
            list->excess = "the names in a request may take at most 160 KiB; send it in parts";
        } else {
            hashmap_put(&list->listed, entry, list);
            list->counts[kind]++;
            return;
        }
    }
    list->packed.end -= entry.len;
}

void want_list_release(struct want_list *list)
{
    buffer_release(&list->packed);
    hashmap_clear(&list->listed, NULL);
    *list = (struct want_list){0};
}

bool want_next(struct slice *packed, struct want *want)
{
    struct cursor in = cursor_of(*packed);
    unsigned kind = cursor_uint(&in, 1);
    struct slice name = cursor_sized(&in, HEADER_LEN - 1);

    if (in.failed || kind == WANT_NOTHING || kind >= WANT_KINDS || name.len > WANT_NAME_MAX)
        return false;
    *want = (struct want){kind, name};
    *packed = in.rest;
    return true;
}

struct want want_first(struct slice packed, enum want_kind kind)
{
    for (struct want want; want_next(&packed, &want);)
        if (want.kind == kind)
            return want;
    return (struct want){WANT_NOTHING, SLICE("")};
}
