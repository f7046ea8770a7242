/* Each is admin/TIME-PID.json in the state folder, holding {version, row, staged?}. */
#include "common/state/intent.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/secret.h"
#include "common/files/file.h"

#define VERSION 2
#define ID_LEN 16

json_t *admin_action_to_event(const struct admin_action *action, uint64_t time)
{
    return json_pack(
        "{s:s,s:I,s:o,s:o,s:o,s:s*}", "event", "admin.action", "time", (json_int_t)time, "actor",
        text_to_json(slice_head(slice_of(action->actor), 128)), "action",
        text_to_json(slice_head(slice_of(action->action), 64)), "subject",
        text_to_json(slice_head(slice_of(action->subject), 1024)), "concerns", action->concerns);
}

json_t *admin_action_to_row(const struct admin_action *action)
{
    AUTO(secret_free) struct secret *random = secret_random(ID_LEN);
    AUTO(buffer_release) struct buffer id = {0};

    hex_encode(&id, secret_slice(random));
    return json_pack("{s:s,s:[o]}", "batch", buffer_string(&id), "events",
                     admin_action_to_event(action, clock_realtime()));
}

/* The second is for a full disk, on which a reload must still be possible. It lasts until a reboot.
 */
static char *folder_at(const struct layout *layout, size_t choice)
{
    return xasprintf("%s/admin", choice == 0 ? layout->state : layout->run);
}
#define FOLDER_CHOICES 2

/* It is locked before it has its name. */
static int write_in(struct intent *intent, const char *folder, struct slice text)
{
    AUTO(free)
    char *path = xasprintf("%s/%020ju-%d.json", folder, (uintmax_t)clock_realtime(), getpid());
    AUTO(free) char *staged = NULL;
    int r = folder_make(folder, 0700) ?: file_stage(path, text, 0600, &staged);

    if (!staged)
        return r;
    intent->lock = open(staged, O_RDONLY | O_CLOEXEC);
    if (intent->lock < 0 || flock(intent->lock, LOCK_EX) < 0 || rename(staged, path) < 0) {
        r = -errno;
        unlink(staged);
        auto_close(&intent->lock);
        return r;
    }
    intent->path = TAKE_PTR(path);
    file_sync_name(intent->path);
    return 0;
}

static int write_intent(struct intent *intent, const struct layout *layout,
                        const struct admin_action *action, const char *staged, struct error *error)
{
    AUTO(free) char *absolute = staged ? realpath(staged, NULL) : NULL;
    AUTO(buffer_release) struct buffer text = {0}, encoded = {0};
    int r = -ENOSPC;

    base64_encode(&encoded, slice_of(absolute)); /* A path need not be UTF-8. */

    AUTO(json_decref)
    json_t *fields = json_pack("{s:i,s:o,s:s}", "version", VERSION, "row",
                               admin_action_to_row(action), "staged", buffer_string(&encoded));

    json_append(&text, fields);
    for (size_t i = 0; i < FOLDER_CHOICES && (r == -ENOSPC || r == -EDQUOT); i++) {
        AUTO(free) char *folder = folder_at(layout, i);

        r = write_in(intent, folder, buffer_slice(&text));
    }
    return r < 0
               ? error_set(
                     error, -r,
                     "nothing was changed, because its audit row cannot be written in %s/admin: %m",
                     layout->state)
               : 0;
}

int intent_commit(struct intent *intent, const struct layout *layout,
                  const struct admin_action *action, const char *staged, const char *path,
                  struct error *error)
{
    int r = write_intent(intent, layout, action, staged, error);

    if (!staged)
        return r;
    if (r == 0 && rename(staged, path) == 0) {
        file_sync_name(path);
        return 0;
    }
    r = r ?: error_set(error, errno, "cannot write %s: %m", path);
    intent_cancel(intent);
    unlink(staged);
    return r;
}

void auto_intent_release(struct intent *intent)
{
    auto_close(&intent->lock);
    free(TAKE_PTR(intent->path));
}

void intent_cancel(struct intent *intent)
{
    if (intent->path)
        unlink(intent->path);
    auto_intent_release(intent);
}

/* NULL if it is from a newer Tower, or of a change that was never made. */
static json_t *read_row(struct intent *intent, const char *name)
{
    AUTO(json_decref) json_t *fields = json_loadfd(intent->lock, 0, NULL);
    AUTO(buffer_release) struct buffer staged = {0};
    json_int_t version = json_number_at(fields, "version");

    if (version == 1) /* {version, event}, written after the change. */
        return json_pack("{s:s,s:[O]}", "batch", name, "events", json_object_get(fields, "event"));
    if (version != VERSION || base64_decode(&staged, slice_of(json_text_at(fields, "staged"))) < 0)
        return NULL;
    if (!buffer_len(&staged) || access(buffer_string(&staged), F_OK) < 0)
        return json_incref(json_object_get(fields, "row"));
    if (unlink(intent->path) == 0)
        unlink(buffer_string(&staged));
    return NULL;
}

static json_t *take(struct intent *intent, const char *folder, const char *name)
{
    intent->path = xasprintf("%s/%s", folder, name);
    intent->lock = open(intent->path, O_RDONLY | O_CLOEXEC);

    /* Whoever held the lock may have cancelled it. */
    json_t *row = intent->lock >= 0 && flock(intent->lock, LOCK_EX | LOCK_NB) == 0 &&
                          access(intent->path, F_OK) == 0
                      ? read_row(intent, name)
                      : NULL;

    if (!row)
        auto_intent_release(intent);
    auto_close(&intent->lock); /* Others may deliver it too. Its id makes it count once. */
    return row;
}

static int is_intent(const struct dirent *entry)
{
    return slice_ends_with(slice_of(entry->d_name), SLICE(".json"));
}

json_t *intent_take_next(struct intent *intent, const struct layout *layout)
{
    json_t *row = NULL;

    for (size_t choice = 0; choice < FOLDER_CHOICES && !row; choice++) {
        AUTO(free) char *folder = folder_at(layout, choice);
        AUTO(free) struct dirent **entries = NULL;
        int count = scandir(folder, &entries, is_intent, alphasort);

        for (int i = 0; i < count; i++) {
            row = row ?: take(intent, folder, entries[i]->d_name);
            free(entries[i]);
        }
    }
    return row;
}
