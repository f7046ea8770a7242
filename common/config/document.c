/* From a file to a YAML document, with the likely cause of a syntax error. */
#include "common/config/config.h"
#include "common/config/reader.h"
#include "common/file.h"
#include "common/memory.h"

#define FILE_MAX ((size_t)64 << 20)

int reader_load(struct reader *reader, const char *path, struct slice *text)
{
    struct config *config = reader->config;
    struct slice *known = hashmap_get(&config->files, slice_of(path));

    if (!known) {
        AUTO(buffer_release) struct buffer contents = {0};
        int r = reader->replay ? -ENOENT : file_read(path, FILE_MAX, &contents);

        if (r < 0)
            return r;
        known = config_keep_file(config, path, buffer_slice(&contents));
    }
    *text = *known;
    return 0;
}

/* libyaml names the symptom. These are the usual causes. */
static const char *syntax_hint(const yaml_parser_t *parser)
{
    static const struct {
        const char *symptom, *hint;
    } hints[] = {
        {"alias", " Put a value that starts with * in quotes: \"*.example.org\"."},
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

static yaml_mark_t mark_at(struct slice text, size_t offset)
{
    yaml_mark_t mark = {0};

    for (size_t i = 0; i < offset && i < text.len; i++) {
        mark.line += text.ptr[i] == '\n';
        mark.column = text.ptr[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

/* Text pasted from a web page looks right, and fails in ways that do not point to the cause. */
static void mention_no_break_space(struct reader *reader, struct slice text)
{
    const char *found = text.len ? memmem(text.ptr, text.len, "\xc2\xa0", 2) : NULL;
    char *message = reader->error->message;
    size_t len = strlen(message);

    if (found)
        snprintf(message + len, sizeof(reader->error->message) - len,
                 " Line %zu of %s has a no-break space, which YAML takes for a letter.",
                 mark_at(text, found - text.ptr).line + 1, reader->path);
}

static int syntax_error(struct reader *reader, const yaml_parser_t *parser, struct slice text)
{
    if (parser->error == YAML_MEMORY_ERROR)
        abort();

    yaml_mark_t mark = parser->problem_mark;
    const char *hint = syntax_hint(parser);
    if (parser->error == YAML_READER_ERROR) {
        hint = " Save the file as UTF-8 text.";
        mark = mark_at(text, parser->problem_offset);
    }

    return reader_fail(reader, &(yaml_node_t){.start_mark = mark}, "not valid YAML: %s.%s",
                       parser->problem, hint);
}

static int check_nothing_follows(struct reader *reader, yaml_parser_t *parser, struct slice text)
{
    for (;;) {
        yaml_document_t next;

        if (!yaml_parser_load(parser, &next))
            return syntax_error(reader, parser, text);

        const yaml_node_t *root = yaml_document_get_root_node(&next);
        bool ended = !root;
        int r = 0;
        if (root && !node_is_null(root))
            r = reader_fail(reader, root, "a second document starts here. Remove the \"---\".");
        yaml_document_delete(&next);
        if (ended || r < 0)
            return r;
    }
}

int reader_include(struct reader *reader, const char *path, struct slice text, read_fn read,
                   void *target)
{
    yaml_node_t nothing = {.type = YAML_MAPPING_NODE};
    struct reader inner = *reader;
    yaml_document_t document;
    yaml_parser_t parser;
    int r;

    inner.path = path;
    inner.key = "the file";
    inner.document = &document;
    if (!yaml_parser_initialize(&parser))
        abort();
    yaml_parser_set_input_string(&parser, (const uint8_t *)(text.len ? text.ptr : ""), text.len);

    if (yaml_parser_load(&parser, &document)) {
        r = check_nothing_follows(&inner, &parser, text);
        if (r == 0)
            r = read(&inner, yaml_document_get_root_node(&document) ?: &nothing, target);
        yaml_document_delete(&document);
    } else {
        r = syntax_error(&inner, &parser, text);
    }
    yaml_parser_delete(&parser);
    if (r < 0)
        mention_no_break_space(&inner, text);
    return r;
}
