#include "guard/git/config_view.h"

#include <stdio.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/git/gates.h"
#include "guard/git/program.h"
#include "guard/git/settings.h"

/* Each costs a start of git, while the rest of the guard waits. */
#define MAX_PUBLISHED 64

struct config_file {
    bool loaded;
    struct stat version; /* Of the host's. Zeroed if there is none. */
    mode_t mode;
    struct settings host, scrubbed, shown;
    struct hashmap own_keys; /* For these, `shown` has the run's values. */
};

static struct hashmap files;

static struct config_file *file_of(const struct place *place)
{
    struct config_file *file = hashmap_get(&files, slice_of(place->path));

    if (!file)
        hashmap_put(&files, slice_of(place->path), file = NEW(struct config_file));
    return file;
}

static void pick(const struct settings *from, const struct hashmap *keys, bool listed,
                 struct settings *to)
{
    EACH_SETTING(setting, from)
    if ((hashmap_get(keys, slice_of(setting->key)) != NULL) == listed)
        settings_add(to, setting->key, setting->value);
}

/* The run's values come from `own`. A file that git cannot read is shown as empty. */
static void load(struct config_file *file, const struct place *place, const struct settings *own)
{
    AUTO(settings_release) struct settings ungated = {0};
    AUTO(buffer_release) struct buffer text = {0};
    struct settings shown = {0};

    settings_release(&file->host);
    settings_release(&file->scrubbed);
    beneath_stat(place->cover->fd, place->inner, &file->version);
    if (beneath_read(place->cover->fd, place->inner, &text) == 0)
        settings_parse(&file->host, buffer_slice(&text));
    EACH_SETTING(setting, &file->host)
    if (!setting_is_gate(setting))
        settings_add(&ungated, setting->key, setting->value);
    if (settings_scrub(&ungated, &file->scrubbed))
        note_hidden(place->path, "credentials");

    pick(&file->scrubbed, &file->own_keys, false, &shown);
    pick(own, &file->own_keys, true, &shown);
    settings_release(&file->shown);
    file->shown = shown;
    file->mode = file->version.st_mode ?: S_IFREG | 0644;
    file->loaded = true;
}

/* While git inside holds its lock, what it read must stay the base that its changes are told from.
 * Else a change that the user makes meanwhile would look undone by the run. */
static bool is_being_edited(const struct place *place)
{
    AUTO(free) char *lock = xasprintf("%s.lock", place->stored);
    struct stat status;

    return beneath_stat(aside_folder(false), lock, &status) == 0;
}

bool config_show(const struct place *place, struct buffer *text, mode_t *mode)
{
    struct config_file *file = file_of(place);
    struct stat now;

    beneath_stat(place->cover->fd, place->inner, &now);
    if (!file->loaded || (!same_version(&now, &file->version) && !is_being_edited(place)))
        load(file, place, &file->shown);
    settings_format(&file->shown, text);
    *mode = file->mode;
    return file->version.st_mode || file->shown.count;
}

void config_set_mode(const struct place *place, mode_t mode)
{
    file_of(place)->mode = S_IFREG | mode;
}

/* A remote that is renamed inside keeps its password outside. */
static const char *with_credentials(const struct config_file *file,
                                    const struct git_setting *setting)
{
    if (!setting->value || !slice_ends_with(slice_of(setting->key), SLICE("url")))
        return setting->value ?: "true";
    EACH_SETTING(known, &file->host)
    {
        AUTO(free) char *shown = without_credentials(known->value ?: "");

        if (slice_ends_with(slice_of(known->key), SLICE("url")) && known->value &&
            strcmp(shown, setting->value) == 0)
            return known->value;
    }
    return setting->value;
}

/* git edits a copy, so that the file keeps its comments and its order. */
static int edit(const char *copy, const struct config_file *file, const struct settings *wanted,
                const struct hashmap *keys)
{
    struct hashmap_walk walk = {0};
    struct hashmap set = {0};
    int status = 0;

    EACH_SETTING(setting, wanted)
    {
        const char *how =
            hashmap_put(&set, slice_of(setting->key), &set) ? "--add" : "--replace-all";

        status = status
                     ?: GIT(SLICE(""), NULL, "config", "--file", copy, how, setting->key,
                            with_credentials(file, setting));
    }
    for (const struct hashmap_entry *key; (key = hashmap_next(keys, &walk));)
        if (!hashmap_get(&set, slice_of(key->key)))
            GIT(SLICE(""), NULL, "config", "--file", copy, "--unset-all", key->key);
    hashmap_clear(&set, NULL);
    return status > 0 ? -EIO : status;
}

static int mend_gates(const char *copy, const char *path, const struct settings *before)
{
    AUTO(settings_release) struct settings after = {0}, missing = {0}, needless = {0};
    AUTO(buffer_release) struct buffer text = {0};
    int status = beneath_read(AT_FDCWD, copy, &text) ?: settings_parse(&after, buffer_slice(&text));

    if (status < 0)
        return status;
    gates_review(path, before, &after, &missing, &needless);
    EACH_SETTING(gate, &missing)
    status =
        status ?: GIT(SLICE(""), NULL, "config", "--file", copy, "--add", gate->key, gate->value);
    EACH_SETTING(gate, &needless)
    GIT(SLICE(""), NULL, "config", "--file", copy, "--fixed-value", "--unset-all", gate->key,
        gate->value);
    return status > 0 ? -EIO : status;
}

/* The host's file is read anew, as another run may have changed it since it was shown. */
static int write_edited(int lock, const struct place *place, const struct settings *wanted,
                        const struct hashmap *keys)
{
    AUTO(settings_release) struct settings before = {0};
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(free) char *name = unused_name(), *copy = path_join(plan.state, name);
    int status = beneath_read(place->cover->fd, place->inner, &text);

    if (status == 0 || status == -ENOENT)
        status = beneath_write(AT_FDCWD, copy, buffer_slice(&text), 0600);
    status = status ?: settings_parse(&before, buffer_slice(&text));
    buffer_clear(&text);
    status = status ?: edit(copy, file_of(place), wanted, keys);
    status = status ?: mend_gates(copy, place->path, &before);
    status = status ?: beneath_read(AT_FDCWD, copy, &text);
    unlink(copy);
    return status ?: file_write_all(lock, buffer_slice(&text));
}

/* Under git's own lock, so that the user's changes and the run's take turns. */
static int change_host(const struct place *place, const struct settings *wanted,
                       const struct hashmap *keys)
{
    AUTO(close) int folder = beneath_make_parent(place->cover->fd, place->inner, 0755);
    AUTO(free) char *lock_name = xasprintf("%s.lock", path_name(place->inner));
    AUTO(close) int lock = beneath_open(folder, lock_name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    mode_t mode = file_of(place)->version.st_mode & ACCESSPERMS;

    if (lock < 0)
        return lock == -EEXIST ? -EBUSY : lock;

    int status = write_edited(lock, place, wanted, keys);
    if (status == 0 && (fchmod(lock, mode ?: 0644) < 0 ||
                        renameat(folder, lock_name, folder, path_name(place->inner)) < 0))
        status = -errno;
    if (status < 0)
        unlinkat(folder, lock_name, 0);
    return status;
}

/* What the run may not set, it may not change or remove either. */
static void keep_to_run(const struct settings *settings, struct hashmap *changed,
                        struct hashmap *own_keys)
{
    EACH_SETTING(setting, settings)
    if (!setting_is_harmless(setting) && hashmap_remove(changed, slice_of(setting->key)))
        hashmap_put(own_keys, slice_of(setting->key), own_keys);
}

/* Nor what it is not shown, which it could name by setting the same key and then removing it. */
static void keep_hidden(const struct settings *host, struct hashmap *changed)
{
    EACH_SETTING(setting, host)
    if (setting_is_secret(setting) || setting_is_gate(setting))
        hashmap_remove(changed, slice_of(setting->key));
}

int config_publish(const struct place *place, struct slice text)
{
    AUTO(settings_release) struct settings edited = {0}, wanted = {0};
    struct config_file *file = file_of(place);
    struct hashmap changed = {0};
    struct hashmap_walk walk = {0};
    int status = settings_parse(&edited, text);

    if (status < 0)
        return status;
    if (!file->loaded)
        load(file, place, &file->shown);
    /* With another size, git would find other paths in an index than were checked. */
    if (settings_hash_size(&edited) != settings_hash_size(&file->host))
        return -EPERM;
    settings_compare(&file->shown, &edited, &changed);
    keep_to_run(&edited, &changed, &file->own_keys);
    keep_to_run(&file->scrubbed, &changed, &file->own_keys);
    keep_hidden(&file->host, &changed);
    pick(&edited, &changed, true, &wanted);

    if (changed.count > MAX_PUBLISHED || wanted.count > MAX_PUBLISHED)
        status = -E2BIG;
    else if (changed.count > 0)
        status = change_host(place, &wanted, &changed);
    for (const struct hashmap_entry *key; (key = hashmap_next(&changed, &walk));)
        hashmap_remove(&file->own_keys, slice_of(key->key));
    hashmap_clear(&changed, NULL);
    load(file, place, &edited);
    return status;
}

void config_report(void)
{
    struct hashmap_walk walk = {0};

    for (const struct hashmap_entry *entry; (entry = hashmap_next(&files, &walk));) {
        const struct config_file *file = entry->value;
        AUTO(settings_release) struct settings own = {0};
        AUTO(free) char *kept_as = xasprintf("%s.kept", entry->key);
        struct hashmap differing = {0};

        settings_compare(&file->scrubbed, &file->shown, &differing);
        pick(&file->shown, &differing, true, &own);
        if (own.count > 0)
            settings_set_aside(&own, entry->key, kept_as);
        else if (differing.count > 0)
            note_disarmed(entry->key, "the removal of a setting", NULL);
        hashmap_clear(&differing, NULL);
    }
}
