#include "common/config/canned.h"

#include "common/config/preset.h"

struct event {
    const char *name, *data;
};

/* Text that goes into a header line, or a line of an event. */
static int read_line(struct reader *reader, yaml_node_t *node, void *target)
{
    int r = read_string(reader, node, target);

    if (r == 0 && strpbrk(*(const char **)target, "\r\n"))
        return reader_fail(reader, node, "%s must be one line. Fold a long one with >-.",
                           reader->key);
    return r;
}

/* The one value that may hold a NUL: git's protocol needs it. */
static int read_body(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;

    if (node->type != YAML_SCALAR_NODE || node_is_null(node))
        return read_string(reader, node, &text); /* For its message. */

    size_t len = node->data.scalar.length;
    *(struct slice *)target =
        (struct slice){memcpy(reader_alloc(reader, len + 1), node->data.scalar.value, len), len};
    return 0;
}

static int read_event(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("event", read_line, struct event, name),
        REQUIRED_KEY("data", read_line, struct event, data),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static int read_events(struct reader *reader, yaml_node_t *node, void *target)
{
    AUTO(buffer_release) struct buffer body = {0};
    struct synthetic_reply *reply = target;
    struct event *events;
    size_t count;

    if (reply->body.len)
        return reader_fail(reader, node, "a reply has a body or events. Remove one of them.");

    int r = read_list(reader, node, read_event, sizeof(*events), &events, &count);
    if (r < 0)
        return r;
    for (size_t i = 0; i < count; i++) {
        if (events[i].name)
            buffer_printf(&body, "event: %s\n", events[i].name);
        buffer_printf(&body, "data: %s\n\n", events[i].data);
    }
    reply->body = slice_of(reader_printf(reader, "%s", buffer_string(&body)));
    reply->content_type = "text/event-stream";
    return 0;
}

static int read_reply(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("method", read_line, struct synthetic_reply, method),
        KEY("path_ends", read_strings, struct synthetic_reply, path_ends),
        KEY("query", read_line, struct synthetic_reply, query),
        KEY("field", read_line, struct synthetic_reply, field),
        KEY("stream", read_bool, struct synthetic_reply, stream),
        KEY("body", read_body, struct synthetic_reply, body),
        WHOLE_KEY("events", read_events),
        KEY("content_type", read_line, struct synthetic_reply, content_type),
        {0},
    };
    struct synthetic_reply *reply = target;

    reply->content_type = "application/json";
    reply->body = SLICE("");
    return read_mapping(reader, node, keys, reply);
}

int read_synthetic(struct reader *reader, yaml_node_t *node, void *target)
{
    struct synthetic_list *list = target, added;
    int r = read_list(reader, node, read_reply, sizeof(*added.items), &added.items, &added.count);

    if (r < 0)
        return r;
    list->items = preset_join(reader, added.items, added.count, list->items, list->count,
                              sizeof(*list->items));
    list->count += added.count;
    return 0;
}
