#include "common/pin_file.h"

#include "common/file.h"
#include "common/memory.h"

#define VERSION 1
#define MAX_SIZE ((size_t)64 << 20)

static char *path_of(const struct layout *layout)
{
    return xasprintf("%s/pins.json", layout->state_of[SERVICE_AGENT]);
}

int pin_file_read(const struct layout *layout, json_t **pins, struct error *error)
{
    AUTO(free) char *path = path_of(layout);
    AUTO(buffer_release) struct buffer text = {0};
    int r = file_read(path, MAX_SIZE, &text);

    if (r == -ENOENT) {
        *pins = json_array();
        return 0;
    }
    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m", path);

    AUTO(json_decref) json_t *file = json_loads(buffer_string(&text), JSON_REJECT_DUPLICATES, NULL);
    json_int_t version = json_number_at(file, "version");
    if (version > VERSION)
        return error_set(error, ENOTSUP,
                         "%s has version %lld, and this Tower reads version %d. Upgrade Tower.",
                         path, version, VERSION);
    if (version < 1 || !json_is_array(json_object_get(file, "pins")))
        return error_set(error, EBADMSG,
                         "%s is damaged. Restore it, or remove it and pin again; pins that stand "
                         "keep enforcing meanwhile.",
                         path);
    *pins = json_incref(json_object_get(file, "pins"));
    return 0;
}

int pin_file_write(const struct layout *layout, json_t *pins, struct error *error)
{
    AUTO(free) char *path = path_of(layout);
    AUTO(json_decref) json_t *file = json_pack("{s:i,s:O}", "version", VERSION, "pins", pins);
    AUTO(buffer_release) struct buffer text = {0};

    json_append(&text, file);
    buffer_append(&text, SLICE("\n"));

    int r = file_replace(path, buffer_slice(&text), 0600);
    return r < 0 ? error_set(error, -r, "cannot write %s: %m", path) : 0;
}
