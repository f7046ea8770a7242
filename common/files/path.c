#include "common/files/path.h"

#include <libgen.h>

#include "common/base/memory.h"
#include "common/base/text.h"

bool path_within(const char *path, const char *folder)
{
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    return strncmp(path, folder, len) == 0 && (path[len] == '\0' || path[len] == '/');
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_parent(const char *path)
{
    size_t len = path_name(path) - path;

    return xstrndup(path, len > 1 ? len - 1 : len);
}

char *path_join(const char *folder, const char *name)
{
    bool needs_slash = *folder && *name && strcmp(folder, "/") != 0;

    return xasprintf("%s%s%s", folder, needs_slash ? "/" : "", name);
}

char *path_tidy(const char *path)
{
    char *tidy = xstrdup("/");
    struct slice name;

    for (struct slice rest = slice_of(path); rest.len;) {
        slice_cut(rest, '/', &name, &rest);
        if (slice_equal(name, SLICE(".")))
            continue;

        AUTO(free) char *before = tidy, *step = xstrndup(name.ptr, name.len);
        tidy = strcmp(step, "..") == 0 ? path_parent(before) : path_join(before, step);
    }
    return tidy;
}

json_t *path_to_json(const char *path)
{
    AUTO(buffer_release) struct buffer hex = {0};
    json_t *text = json_string(path);

    if (text || !path)
        return text;
    hex_encode(&hex, slice_of(path));
    return json_pack("{s:s}", "hex", buffer_string(&hex));
}

char *path_from_json(const json_t *value)
{
    AUTO(buffer_release) struct buffer bytes = {0};
    const char *hex = json_text_at(value, "hex");

    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    return hex && hex_decode(&bytes, slice_of(hex)) == 0 ? xstrdup(buffer_string(&bytes)) : NULL;
}

char *path_of_program(const char *program)
{
    char self[4096] = {0};

    /* Not realpath(), which fails once an upgrade has replaced this file. */
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return xstrdup(program);
    return xasprintf("%s/%s", dirname(self), program);
}
