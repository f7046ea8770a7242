#include "common/config/yaml_tree.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"

#define MAX_DEPTH 32
#define MAX_VALUES 250000   /* An alias counts for all that it stands for. */
#define BYTES_PER_VALUE 256 /* A long text counts for several. */

struct anchor {
    int node;
    size_t values;
};

struct tree_builder {
    struct reader *reader;
    struct slice text;
    yaml_parser_t parser;
    yaml_event_t event; /* The latest. */
    struct hashmap anchors;
    size_t values;
};

#define ALIAS_HINT " Put a value that starts with * in quotes: \"*.example.org\"."
#define fail_here(builder, ...)                                                                    \
    reader_fail((builder)->reader, &(yaml_node_t){.start_mark = (builder)->event.start_mark},      \
                __VA_ARGS__)

/* libyaml names the symptom. These are the usual causes. */
static const char *syntax_hint(const yaml_parser_t *parser)
{
    static const struct {
        const char *symptom, *hint;
    } hints[] = {
        {"alias", ALIAS_HINT},
        {"cannot start any token", " Indent with spaces, not tabs, and quote values that start "
                                   "with @, % or a backtick."},
        {"tab character", " Indent with spaces, not tabs."},
        {"mapping values", " Check the indentation, and quote values that hold \": \"."},
        {"block", " Check the indentation, and quote values that start with { or [."},
        {"flow", " Close the bracket, and quote values that hold , { } [ or ]."},
    };
    AUTO(free) char *symptom = xasprintf("%s %s", parser->problem, parser->context ?: "");

    for (size_t i = 0; i < ARRAY_LEN(hints); i++)
        if (strstr(symptom, hints[i].symptom))
            return hints[i].hint;
    return "";
}

yaml_mark_t yaml_mark_at(struct slice text, size_t offset)
{
    yaml_mark_t mark = {0};

    for (size_t i = 0; i < offset && i < text.len; i++) {
        mark.line += text.ptr[i] == '\n';
        mark.column = text.ptr[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static int syntax_error(struct reader *reader, const yaml_parser_t *parser, struct slice text)
{
    if (parser->error == YAML_MEMORY_ERROR)
        abort();

    yaml_mark_t mark = parser->problem_mark;
    const char *hint = syntax_hint(parser);
    if (parser->error == YAML_READER_ERROR) {
        hint = " Save the file as UTF-8 text.";
        mark = yaml_mark_at(text, parser->problem_offset);
    }

    return reader_fail(reader, &(yaml_node_t){.start_mark = mark}, "not valid YAML: %s.%s",
                       parser->problem, hint);
}

static int advance(struct tree_builder *builder)
{
    yaml_event_delete(&builder->event);
    if (yaml_parser_parse(&builder->parser, &builder->event))
        return 0;
    return syntax_error(builder->reader, &builder->parser, builder->text);
}

/* It is good until the next node is added. */
static yaml_node_t *node_at(const struct tree_builder *builder, int index)
{
    return yaml_document_get_node(builder->reader->document, index);
}

static struct slice scalar_at(const struct tree_builder *builder, int index)
{
    const yaml_node_t *node = node_at(builder, index);

    return node->type == YAML_SCALAR_NODE
               ? (struct slice){(char *)node->data.scalar.value, node->data.scalar.length}
               : SLICE("");
}

static int count_values(struct tree_builder *builder, size_t more)
{
    builder->values += more;
    if (builder->values <= MAX_VALUES)
        return 0;
    return fail_here(builder,
                     "the file holds more than %d values, with each alias counted in full. "
                     "Write patterns such as \"*.example.org\", or let operators share a profile.",
                     MAX_VALUES);
}

static int merge_one(struct tree_builder *builder, int mapping, int from, struct hashmap *keys)
{
    const yaml_node_t *source = node_at(builder, from);

    if (source->type != YAML_MAPPING_NODE)
        return reader_fail(builder->reader, node_at(builder, mapping),
                           "<< takes an alias of a mapping, or a list of them");
    for (yaml_node_pair_t *pair = source->data.mapping.pairs.start;
         pair < source->data.mapping.pairs.top; pair++)
        if (!hashmap_put(keys, scalar_at(builder, pair->key), builder) &&
            !yaml_document_append_mapping_pair(builder->reader->document, mapping, pair->key,
                                               pair->value))
            abort();
    return 0;
}

/* The mapping's own keys win, and then those of the earlier source (yaml.org/type/merge.html). */
static int merge(struct tree_builder *builder, int mapping, int from)
{
    const yaml_node_t *own = node_at(builder, mapping), *sources = node_at(builder, from);
    struct hashmap keys = {0};
    int r = 0;

    for (yaml_node_pair_t *pair = own->data.mapping.pairs.start; pair < own->data.mapping.pairs.top;
         pair++)
        hashmap_put(&keys, scalar_at(builder, pair->key), builder);
    if (sources->type != YAML_SEQUENCE_NODE)
        r = merge_one(builder, mapping, from, &keys);
    else
        for (int *item = sources->data.sequence.items.start;
             r == 0 && item < sources->data.sequence.items.top; item++)
            r = merge_one(builder, mapping, *item, &keys);
    hashmap_clear(&keys, NULL);
    return r;
}

static int build_node(struct tree_builder *builder, unsigned depth);

static int build_items(struct tree_builder *builder, int sequence, unsigned depth)
{
    int r;

    while ((r = advance(builder)) == 0 && builder->event.type != YAML_SEQUENCE_END_EVENT) {
        int item = build_node(builder, depth);

        if (item < 0)
            return item;
        if (!yaml_document_append_sequence_item(builder->reader->document, sequence, item))
            abort();
    }
    return r;
}

static int build_pairs(struct tree_builder *builder, int mapping, unsigned depth)
{
    int r, merged = 0;

    while ((r = advance(builder)) == 0 && builder->event.type != YAML_MAPPING_END_EVENT) {
        int key = build_node(builder, depth);
        int value = key < 0 ? key : advance(builder) ?: build_node(builder, depth);

        if (value < 0)
            return value;

        bool merges = slice_equal(scalar_at(builder, key), SLICE("<<")) &&
                      node_at(builder, key)->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

        if (merges && merged)
            return reader_fail(builder->reader, node_at(builder, key),
                               "<< is given twice. Write <<: [*first, *second].");
        if (merges)
            merged = value;
        else if (!yaml_document_append_mapping_pair(builder->reader->document, mapping, key, value))
            abort();
    }
    return r == 0 && merged ? merge(builder, mapping, merged) : r;
}

/* For the event that starts it. */
static int add_node(struct tree_builder *builder, char **anchor)
{
    yaml_document_t *document = builder->reader->document;
    const yaml_event_t *event = &builder->event;
    const yaml_char_t *name;
    int node;

    if (event->type == YAML_SCALAR_EVENT) {
        name = event->data.scalar.anchor;
        node = yaml_document_add_scalar(document, NULL, event->data.scalar.value,
                                        (int)event->data.scalar.length, event->data.scalar.style);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        name = event->data.sequence_start.anchor;
        node = yaml_document_add_sequence(document, NULL, event->data.sequence_start.style);
    } else {
        name = event->data.mapping_start.anchor;
        node = yaml_document_add_mapping(document, NULL, event->data.mapping_start.style);
    }
    if (!node)
        abort();
    *anchor = name ? xstrdup((const char *)name) : NULL;
    node_at(builder, node)->start_mark = event->start_mark;
    return node;
}

static int follow_alias(struct tree_builder *builder)
{
    const struct anchor *anchor =
        hashmap_get(&builder->anchors, slice_of((char *)builder->event.data.alias.anchor));

    if (!anchor)
        return fail_here(builder, "not valid YAML: found undefined alias." ALIAS_HINT);
    return count_values(builder, anchor->values) ?: anchor->node;
}

/* Gives the node's index. An anchor counts only once its node is whole, so none can hold itself. */
static int build_node(struct tree_builder *builder, unsigned depth)
{
    yaml_event_type_t type = builder->event.type;
    size_t before = builder->values;
    AUTO(free) char *name = NULL;

    if (type == YAML_ALIAS_EVENT)
        return follow_alias(builder);
    if (depth > MAX_DEPTH)
        return fail_here(builder, "lists and mappings nest more than %d deep. Close the brackets.",
                         MAX_DEPTH);

    int node = add_node(builder, &name);
    int r = count_values(builder, 1 + scalar_at(builder, node).len / BYTES_PER_VALUE);

    if (r == 0 && type != YAML_SCALAR_EVENT)
        r = (type == YAML_SEQUENCE_START_EVENT ? build_items : build_pairs)(builder, node,
                                                                            depth + 1);
    if (r < 0)
        return r;
    node_at(builder, node)->end_mark = builder->event.end_mark;
    if (name) {
        struct anchor *anchor = NEW(struct anchor);

        *anchor = (struct anchor){node, builder->values - before};
        free(hashmap_put(&builder->anchors, slice_of(name), anchor));
    }
    return node;
}

/* The first node that is added is the root. Empty documents may follow it. */
static int build_stream(struct tree_builder *builder)
{
    int r;

    while ((r = advance(builder)) == 0 && builder->event.type != YAML_STREAM_END_EVENT) {
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        int root = advance(builder) ?: build_node(builder, 0);

        if (root < 0)
            return root;
        if (root > 1 && !node_is_null(node_at(builder, root)))
            return reader_fail(builder->reader, node_at(builder, root),
                               "a second document starts here. Remove the \"---\".");
    }
    return r;
}

int yaml_tree_build(struct reader *reader, struct slice text)
{
    struct tree_builder builder = {reader, text};

    if (!yaml_document_initialize(reader->document, NULL, NULL, NULL, 1, 1) ||
        !yaml_parser_initialize(&builder.parser))
        abort();
    yaml_parser_set_input_string(&builder.parser, (const uint8_t *)(text.len ? text.ptr : ""),
                                 text.len);

    int r = build_stream(&builder);

    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    hashmap_clear(&builder.anchors, free);
    return r;
}
