#include "common/path.h"

#include <libgen.h>

#include "common/memory.h"
#include "common/text.h"

bool path_within(const char *path, const char *folder)
{
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    return strncmp(path, folder, len) == 0 && (path[len] == '\0' || path[len] == '/');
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
