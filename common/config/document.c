/* The files of a configuration, each read once. */
#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/config/yaml_tree.h"
#include "common/files/file.h"

#define FILE_MAX ((size_t)16 << 20)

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

/* Text pasted from a web page looks right, and fails in ways that do not point to the cause. */
static void mention_no_break_space(struct reader *reader, struct slice text)
{
    const char *found = text.len ? memmem(text.ptr, text.len, "\xc2\xa0", 2) : NULL;
    char *message = reader->error->message;
    size_t len = strlen(message);

    if (found)
        snprintf(message + len, sizeof(reader->error->message) - len,
                 " Line %zu of %s has a no-break space, which YAML takes for a letter.",
                 yaml_mark_at(text, found - text.ptr).line + 1, reader->path);
}

int reader_include(struct reader *reader, const char *path, struct slice text, read_fn read,
                   void *target)
{
    yaml_node_t nothing = {.type = YAML_MAPPING_NODE};
    struct reader inner = *reader;
    yaml_document_t document;

    inner.path = path;
    inner.key = "the file";
    inner.document = &document;

    int r = yaml_tree_build(&inner, text)
                ?: read(&inner, yaml_document_get_root_node(&document) ?: &nothing, target);

    yaml_document_delete(&document);
    if (r < 0)
        mention_no_break_space(&inner, text);
    return r;
}
