/* The configuration in force: {"version": 1, "path": MAIN, "files": {PATH: BASE64, ...}}. */
#include "common/config/config.h"

#include <libgen.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define APPLIED_VERSION 1
#define APPLIED_MAX ((size_t)256 << 20)

int config_stage(const struct config *config, const struct layout *layout, char **staged,
                 struct error *error)
{
    AUTO(json_decref) json_t *files = json_object();
    AUTO(buffer_release) struct buffer text = {0};
    struct hashmap_walk walk = {0};
    int r = 0;

    for (struct hashmap_entry *file; r == 0 && (file = hashmap_next(&config->files, &walk));) {
        base64_encode(&text, *(const struct slice *)file->value);
        r = json_object_set_new(files, file->key, json_string(buffer_string(&text)));
        buffer_release(&text);
    }
    if (r < 0)
        return error_set(error, EINVAL, "a path in or of %s is not UTF-8. Rename it.",
                         config->path);

    AUTO(json_decref)
    json_t *applied = json_pack("{s:i,s:s,s:O}", "version", APPLIED_VERSION, "path", config->path,
                                "files", files);
    json_append(&text, applied);

    AUTO(free) char *folder = xstrdup(layout->applied);
    r = folder_make(dirname(folder), 0755);
    if (r == 0)
        r = file_stage(layout->applied, buffer_slice(&text), 0644, staged);
    return r < 0 ? error_set(error, -r, "cannot write %s: %m", layout->applied) : 0;
}

static int unpack(struct slice text, struct config *config)
{
    AUTO(json_decref) json_t *applied = json_loadb(text.ptr, text.len, 0, NULL);
    const char *path;
    json_t *files, *encoded;
    int version;

    if (json_unpack(applied, "{s:i,s:s,s:o}", "version", &version, "path", &path, "files",
                    &files) ||
        version != APPLIED_VERSION)
        return -EBADMSG;
    config->path = xstrdup(path);

    json_object_foreach(files, path, encoded) {
        AUTO(buffer_release) struct buffer contents = {0};

        if (base64_decode(&contents, slice_of(json_string_value(encoded))) < 0)
            return -EBADMSG;
        config_keep_file(config, path, buffer_slice(&contents));
    }
    return 0;
}

int config_load_packed(const char *path, struct config **out, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(config_free) struct config *config = NEW(struct config);
    int r = file_read(path, APPLIED_MAX, &text);

    if (r == 0)
        r = unpack(buffer_slice(&text), config);
    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m. Write it again with `sudo tower reload`.",
                         path);
    buffer_release(&text);

    r = config_read(config, true, error);
    if (r == 0)
        *out = TAKE_PTR(config);
    return r;
}

int config_load_applied(const struct layout *layout, struct config **config, struct error *error)
{
    if (access(layout->applied, F_OK) < 0 && errno == ENOENT)
        return config_load(layout->config, config, error);
    return config_load_packed(layout->applied, config, error);
}
