#include "cli/audit/copy.h"

#include <syslog.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/files/file.h"

#define CURSOR_VERSION 1
#define JOURNAL_SOCKET "/run/systemd/journal/socket"

int cursor_file_read(const char *path, json_t *params, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    int r = file_read(path, (size_t)16 << 20, &text);

    if (r == -ENOENT || (r == 0 && !buffer_len(&text)))
        return 0;
    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m", path);

    AUTO(json_decref) json_t *saved = json_loadb(text.data, buffer_len(&text), 0, NULL);
    json_t *cursor = json_object_get(saved, "cursor");

    if (json_number_at(saved, "version") != CURSOR_VERSION || !json_is_object(cursor))
        return error_set(
            error, EBADMSG,
            "%s is not a cursor file of this Tower. Name a new file to start from the first row.",
            path);
    if (!slice_equal(slice_of(json_text_at(saved, "operator")),
                     slice_of(json_text_at(params, "operator"))))
        return error_set(error, EINVAL,
                         "%s was made with another --operator. Give each its own file.", path);
    json_object_del(params, "last");
    return json_object_set(params, "cursor", cursor);
}

int cursor_file_write(const char *path, const json_t *params, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(json_decref)
    json_t *saved =
        json_pack("{s:i, s:s*, s:O}", "version", CURSOR_VERSION, "operator",
                  json_text_at(params, "operator"), "cursor", json_object_get(params, "cursor"));

    json_append(&text, saved);

    int r = file_update(path, buffer_slice(&text), 0600);

    return r < 0 ? error_set(error, -r, "cannot write %s: %m", path) : 0;
}

int journal_copy_row(const json_t *row, struct error *error)
{
    AUTO(free) char *text = json_dumps(row, JSON_COMPACT);
    const char *event = json_text_at(row, "event") ?: "";
    int r = sd_journal_send("MESSAGE=%s", text, "SYSLOG_IDENTIFIER=tower-audit", "PRIORITY=%d",
                            strcmp(event, "log.gap") == 0 ? LOG_ERR : LOG_INFO, "TOWER_EVENT=%s",
                            event, NULL);

    /* The library takes a missing journal for success. */
    if (r == 0 && access(JOURNAL_SOCKET, W_OK) < 0)
        r = -errno;
    return r < 0 ? error_set(error, -r,
                             "cannot write to the journal at " JOURNAL_SOCKET
                             ": %m. Is systemd-journald running?")
                 : 0;
}
