#include "common/config/preset.h"

#include <libgen.h>

#include "common/base/memory.h"

struct builtin_preset {
    const char *name;
    struct slice text;
};

static const struct builtin_preset providers[] = {
#include <presets.h>
    {0},
};

static const struct builtin_preset apis[] = {
#include <apis.h>
    {0},
};

static int include_builtin(struct reader *reader, yaml_node_t *node, enum preset_kind kind,
                           const char *name, read_fn read, void *target)
{
    AUTO(buffer_release) struct buffer known = {0};
    struct reader inner = *reader;

    inner.built_in = true;
    for (const struct builtin_preset *each = kind == PRESET_OF_API ? apis : providers; each->name;
         each++) {
        if (strcasecmp(name, each->name) == 0)
            return reader_include(&inner, each->name, each->text, read, target);
        buffer_printf(&known, "%s, ", each->name);
    }
    return reader_fail(reader, node,
                       "there is no %s \"%.80s\". Use %sor the path of your own .yaml file.",
                       kind == PRESET_OF_API ? "API" : "preset", name, buffer_string(&known));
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

int preset_include(struct reader *reader, yaml_node_t *node, enum preset_kind kind,
                   const char *name, read_fn read, void *target)
{
    return preset_is_built_in(name) ? include_builtin(reader, node, kind, name, read, target)
                                    : include_file(reader, node, read, target);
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
