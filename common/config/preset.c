#include "common/config/preset.h"

#include <libgen.h>

#include "common/memory.h"

static const struct builtin {
    const char *name;
    struct slice text;
} builtins[] = {
#include <presets.h>
};

static int include_builtin(struct reader *reader, yaml_node_t *node, const char *name, read_fn read,
                           void *target)
{
    AUTO(buffer_release) struct buffer known = {0};

    for (size_t i = 0; i < ARRAY_LEN(builtins); i++) {
        if (strcasecmp(name, builtins[i].name) == 0)
            return reader_include(reader, builtins[i].name, builtins[i].text, read, target);
        buffer_printf(&known, "%s, ", builtins[i].name);
    }
    return reader_fail(reader, node,
                       "there is no preset \"%.80s\". Use %sor the path of your own .yaml file.",
                       name, buffer_string(&known));
}

static int include_file(struct reader *reader, yaml_node_t *node, read_fn read, void *target)
{
    struct reader inner = *reader;
    struct slice text;
    const char *path;
    int r = read_path(reader, node, &path);

    if (r < 0)
        return r;
    r = reader_load(reader, path, &text);
    if (r < 0)
        return reader_fail(reader, node, "cannot read %s: %s. Correct the preset's path.", path,
                           strerror(-r));

    AUTO(free) char *copy = xstrdup(path);
    inner.folder = dirname(copy);
    return reader_include(&inner, path, text, read, target);
}

int preset_include(struct reader *reader, yaml_node_t *node, read_fn read, void *target)
{
    const char *name;
    int r = read_string(reader, node, &name);

    if (r < 0)
        return r;
    return strpbrk(name, "./") ? include_file(reader, node, read, target)
                               : include_builtin(reader, node, name, read, target);
}

void *preset_join(struct reader *reader, const void *own, size_t own_count, const void *inherited,
                  size_t inherited_count, size_t size)
{
    char *all = reader_alloc(reader, (own_count + inherited_count) * size);

    if (own_count)
        memcpy(all, own, own_count * size);
    if (inherited_count)
        memcpy(all + own_count * size, inherited, inherited_count * size);
    return all;
}
