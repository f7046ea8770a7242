#include "common/state/pin_file.h"

#include "common/base/memory.h"
#include "common/files/file.h"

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

int pin_file_write(const struct layout *layout, json_t *pins, const struct admin_action *action,
                   struct intent *intent, struct error *error)
{
    AUTO(free) char *path = path_of(layout), *staged = NULL;
    AUTO(json_decref) json_t *file = json_pack("{s:i,s:O}", "version", VERSION, "pins", pins);
    AUTO(buffer_release) struct buffer text = {0};

    json_append(&text, file);
    buffer_append(&text, SLICE("\n"));

    int r = action ? file_stage(path, buffer_slice(&text), 0600, &staged)
                   : file_replace(path, buffer_slice(&text), 0600);
    if (r < 0)
        return error_set(error, -r, "cannot write %s: %m", path);
    return action ? intent_commit(intent, layout, action, staged, path, error) : 0;
}

const char *pin_target(const json_t *pin)
{
    return json_text_at(pin, "cgroup") ?: json_text_at(pin, "interface") ?: json_text_at(pin, "bridge") ?: "";
}

static void list_each(struct buffer *out, const json_t *list, const char *prefix)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        buffer_printf(out, "%s%s%s", buffer_len(out) ? ", " : "", prefix,
                      json_string_value(json_array_get(list, i)));
}

void pin_describe_allowed(struct buffer *out, const json_t *pin)
{
    list_each(out, json_object_get(pin, "allow"), "");
    list_each(out, json_object_get(pin, "flows"), "");
    list_each(out, json_object_get(pin, "allow_unix"), "unix:");
    if (json_is_true(json_object_get(pin, "allow_loopback")))
        buffer_printf(out, "%sits own loopback", buffer_len(out) ? ", " : "");
    if (buffer_len(out) == 0)
        buffer_append(out, SLICE("nothing"));
}

void pin_describe(struct buffer *out, const json_t *pin)
{
    AUTO(buffer_release) struct buffer allowed = {0};

    pin_describe_allowed(&allowed, pin);
    buffer_printf(out, "%s, which may reach %s", pin_target(pin), buffer_string(&allowed));
}
