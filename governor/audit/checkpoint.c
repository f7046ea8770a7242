#include "governor/audit/checkpoint.h"

#include <inttypes.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define CHECKPOINT_VERSION 2
#define CHECKPOINT_MAX ((size_t)64 * 1024 * 1024)

char *checkpoint_path_in(const char *folder, const struct db_target *target)
{
    return xasprintf("%s/audit-%s.checkpoint", folder, target->driver->name);
}

void checkpoint_copy(struct checkpoint *to, const struct checkpoint *from)
{
    auto_checkpoint_release(to);
    *to = (struct checkpoint){from->anchor, from->head, from->restart};
    buffer_append(&to->open, buffer_slice(&from->open));
}

json_t *link_to_json(struct chain_link link)
{
    AUTO(buffer_release) struct buffer text = {0};

    buffer_printf(&text, "%" PRId64 ":", link.seq);
    hex_encode(&text, mac_value(&link.mac).bytes);
    return json_string(buffer_string(&text));
}

int link_parse(const char *text, struct chain_link *link)
{
    AUTO(buffer_release) struct buffer mac = {0};
    struct slice digits, hex;
    uint64_t seq = 0;

    if (!slice_cut(slice_of(text), ':', &digits, &hex) ||
        text_parse_uint(digits, INT64_MAX / 2, &seq) < 0 || hex_decode(&mac, hex) < 0 ||
        buffer_len(&mac) != MAC_LEN)
        return -EINVAL;
    *link = (struct chain_link){seq, mac_of(blob_value(buffer_slice(&mac)))};
    return 0;
}

static void append_seal(struct buffer *out, struct signer *signer, struct slice line)
{
    struct mac seal = sign_checkpoint(signer, line);

    hex_encode(out, mac_value(&seal).bytes);
    buffer_append(out, SLICE("\n"));
}

static json_t *numbers_to_json(const struct buffer *packed)
{
    json_t *numbers = json_array();

    for (struct cursor cursor = cursor_of(buffer_slice(packed)); cursor.rest.len;)
        json_array_append_new(numbers, json_integer(cursor_uint(&cursor, sizeof(uint64_t))));
    return numbers;
}

static void numbers_from_json(struct buffer *packed, const json_t *numbers)
{
    for (size_t i = 0; i < json_array_size(numbers); i++)
        buffer_append_uint(packed, json_integer_value(json_array_get(numbers, i)),
                           sizeof(uint64_t));
}

int checkpoint_save(const struct checkpoint *checkpoint, const char *path, struct signer *signer,
                    struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(json_decref)
    json_t *fields = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:o}", "version", CHECKPOINT_VERSION, "anchor",
        link_to_json(checkpoint->anchor), "head", link_to_json(checkpoint->head), "restart",
        link_to_json(checkpoint->restart), "open", numbers_to_json(&checkpoint->open), "running",
        numbers_to_json(&checkpoint->running));
    AUTO(free) char *line = json_dumps(fields, 0);

    buffer_printf(&text, "%s\n", line);
    append_seal(&text, signer, slice_of(line));

    int status = file_replace(path, buffer_slice(&text), 0600);

    return status < 0 ? error_set(error, -status, "Cannot write %s: %m", path) : 0;
}

static bool unpack(struct checkpoint *checkpoint, json_t *fields)
{
    const char *anchor, *head, *restart;
    json_t *open;

    if (json_unpack(fields, "{s:s, s:s, s:s, s:o}", "anchor", &anchor, "head", &head, "restart",
                    &restart, "open", &open) < 0)
        return false;
    numbers_from_json(&checkpoint->open, open);
    numbers_from_json(&checkpoint->running, json_object_get(fields, "running"));
    return link_parse(anchor, &checkpoint->anchor) == 0 &&
           link_parse(head, &checkpoint->head) == 0 &&
           link_parse(restart, &checkpoint->restart) == 0;
}

int checkpoint_load(struct checkpoint *checkpoint, const char *path, struct signer *signer,
                    struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(buffer_release) struct buffer expected = {0};
    struct slice line, seal;
    int status = file_read(path, CHECKPOINT_MAX, &text);

    if (status < 0)
        return error_set(error, -status, "Cannot read %s: %m", path);
    slice_cut(buffer_slice(&text), '\n', &line, &seal);

    AUTO(json_decref) json_t *fields = json_loadb(line.ptr, line.len, 0, NULL);
    json_int_t version = json_number_at(fields, "version");

    if (version > CHECKPOINT_VERSION)
        return error_set(
            error, EPROTONOSUPPORT,
            "%s has version %lld, which is newer than version %d of Tower " TOWER_VERSION
            ". Upgrade Tower on this host.",
            path, version, CHECKPOINT_VERSION);
    append_seal(&expected, signer, line);
    if (!slice_equal(seal, buffer_slice(&expected)) || !unpack(checkpoint, fields))
        return error_set(error, ENOENT, "%s is damaged, or was made with another key.", path);
    return 0;
}
