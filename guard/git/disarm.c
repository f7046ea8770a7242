#include "guard/git/disarm.h"

#include <limits.h>
#include <stdio.h>

#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/aliases.h"
#include "guard/base/lists.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/git/gates.h"
#include "guard/git/layout.h"
#include "guard/git/settings.h"

#define MAX_REMEMBERED_TEXTS 1000
#define MAX_REMEMBERED_SIZE 16384
#define MAX_SWAPS 8

/* Where the rows of git-files.txt lie that are not data, but for the indexes. */
static const char *const obeyed[] = {
    "config",   "config.worktree", "commondir",    "objects/info", "hooks",
    "branches", "remotes",         "rebase-merge", "rebase-apply", "sequencer",
};

static struct hashmap harmless_texts; /* Each saves a start of git. */
static struct hashmap links;

static bool is_include_of_aside(const struct git_setting *setting)
{
    return strcmp(setting->key, "include.path") == 0 && aside_is_inside_path(setting->value);
}

/* Gives false if git cannot read the text. */
static bool sort_settings(struct slice text, struct settings *harmless, struct settings *others)
{
    AUTO(settings_release) struct settings all = {0};

    if (settings_parse(&all, text) < 0)
        return false;
    EACH_SETTING(setting, &all)
    {
        bool stays = setting_is_harmless(setting) || is_include_of_aside(setting) ||
                     setting_is_gate(setting);

        settings_add(stays ? harmless : others, setting->key, setting->value);
    }
    return true;
}

static bool config_is_harmless(struct slice text)
{
    AUTO(settings_release) struct settings harmless = {0}, others = {0};

    if (hashmap_get(&harmless_texts, text))
        return true;
    if (!sort_settings(text, &harmless, &others) || others.count > 0)
        return false;
    if (harmless_texts.count == MAX_REMEMBERED_TEXTS)
        hashmap_clear(&harmless_texts, NULL);
    if (text.len <= MAX_REMEMBERED_SIZE)
        hashmap_put(&harmless_texts, text, &harmless_texts);
    return true;
}

static bool includes(const struct settings *settings, const char *path)
{
    EACH_SETTING(setting, settings)
    if (is_include_of_aside(setting) && strcmp(setting->value, path) == 0)
        return true;
    return false;
}

/* Keeps aside what is not harmless, behind what is kept for the file already. Leaves the rest. */
static bool strip(struct buffer *text, const char *path)
{
    AUTO(settings_release) struct settings harmless = {0}, others = {0}, kept = {0};
    AUTO(free) char *kept_as = xasprintf("%s.kept", path), *stored = aside_name(kept_as);
    AUTO(free) char *inside = xasprintf(ASIDE_INSIDE "%s", kept_as);

    if (!sort_settings(buffer_slice(text), &harmless, &others))
        return false;
    buffer_clear(text);
    if (!includes(&harmless, inside))
        settings_add(&harmless, "include.path", inside);
    else if (beneath_read(aside_folder(false), stored, text) == 0)
        settings_parse(&kept, buffer_slice(text));
    EACH_SETTING(setting, &others)
    settings_add(&kept, setting->key, setting->value);

    buffer_clear(text);
    settings_format(&harmless, text);
    return settings_set_aside(&kept, path, kept_as) == 0;
}

/* Gives false if git cannot read the text. */
static bool add_gates(struct buffer *text, const char *path)
{
    AUTO(settings_release) struct settings all = {0}, missing = {0}, needless = {0};

    if (settings_parse(&all, buffer_slice(text)) < 0)
        return false;
    gates_review(path, &(struct settings){0}, &all, &missing, &needless);
    if (missing.count > 0)
        buffer_printf(text, "\n\n"); /* A backslash at the end would swallow the first. */
    settings_format(&missing, text);
    return true;
}

/* Without git's lock, on which git inside would fail. If what comes out in the exchange is not what
 * was read, git has saved it meanwhile, and that is stripped in its turn. */
static bool strip_in_place(const char *path, mode_t mode)
{
    AUTO(close) int folder = beneath_open_parent(AT_FDCWD, path);
    AUTO(buffer_release) struct buffer expected = {0}, text = {0};
    AUTO(free) char *other = unused_name();
    bool works = beneath_read(folder, path_name(path), &text) == 0, done = false;

    buffer_append(&expected, buffer_slice(&text));
    for (int swaps = 0; works && !done && swaps < MAX_SWAPS; swaps++) {
        AUTO(buffer_release) struct buffer stripped = text;

        text = (struct buffer){0};
        works = strip(&stripped, path) &&
                beneath_write(folder, other, buffer_slice(&stripped), mode) == 0 &&
                renameat2(folder, other, folder, path_name(path), RENAME_EXCHANGE) == 0 &&
                beneath_read(folder, other, &text) == 0;
        done = slice_equal(buffer_slice(&text), buffer_slice(&expected));
        buffer_clear(&expected);
        buffer_append(&expected, buffer_slice(&stripped));
    }
    beneath_remove(folder, other);
    return works;
}

/* `git clone --shared` is harmless as long as it borrows from what the run can read anyway. */
static bool borrows_within_reach(struct slice text)
{
    for (struct slice line; text.len;) {
        slice_cut(text, '\n', &line, &text);

        AUTO(free) char *path = xstrndup(line.ptr, line.len), *real = realpath(path, NULL);
        if (*path != '/' || !real || strcmp(real, path) != 0 || plan_reach(real) == REACH_NONE)
            return false;
    }
    return true;
}

static bool has_git_folder_above(const char *git_folder)
{
    AUTO(free) char *parent = path_parent(git_folder), *common = path_parent(parent);
    AUTO(close) int folder = beneath_open(AT_FDCWD, common, O_PATH | O_DIRECTORY, 0);

    return folder >= 0 && is_git_folder(folder);
}

static bool text_is_harmless(const char *git_folder, const char *name, struct row *row,
                             struct slice text)
{
    if (row->kind == ROW_CONFIG)
        return config_is_harmless(text);
    if (row->kind == ROW_CHECKED)
        return row_accepts(row, text) &&
               (strcasecmp(name, "commondir") != 0 || has_git_folder_above(git_folder));
    return strcmp(name, "objects/info/alternates") == 0 && borrows_within_reach(text);
}

static struct row *row_of(const char *git_folder, const char *path)
{
    return list_find_path(git_file_rows, path + strlen(git_folder) + 1);
}

static bool index_is_harmless(int file, const char *path)
{
    AUTO(close) int fd = beneath_open(file, "", O_RDONLY, 0);
    AUTO(buffer_release) struct buffer text = {0};
    bool is_unfinished = fd_has_writer(fd);
    int status = git_read_index(fd, path, &text);

    return status == 0 || (status == -ENODATA && (is_unfinished || buffer_len(&text) == 0));
}

bool disarm_is_needed(const char *git_folder, const char *path)
{
    AUTO(close) int fd = beneath_open(AT_FDCWD, path, O_PATH, 0);
    AUTO(buffer_release) struct buffer text = {0};
    struct row *row = row_of(git_folder, path);
    struct stat status;

    /* git follows no link to make a lock. */
    if (!row || row->kind == ROW_PRIVATE || slice_ends_with(slice_of(path), SLICE(".lock")) ||
        fstat(fd, &status) < 0 || S_ISDIR(status.st_mode) || aside_is_link(fd))
        return false;
    if (!S_ISREG(status.st_mode))
        return true;
    if (row->kind == ROW_OPEN || row->kind == ROW_FOLDER)
        return false;
    aliases_note(path, &status);
    /* Under another name it could be written with no event here. */
    if (status.st_nlink > 1)
        return true;
    if (row->kind == ROW_INDEX)
        return !index_is_harmless(fd, path);
    return beneath_read(fd, "", &text) < 0 ||
           (buffer_len(&text) &&
            !text_is_harmless(git_folder, path + strlen(git_folder) + 1, row, buffer_slice(&text)));
}

static void disarm(const char *git_folder, const char *path, struct timespec since)
{
    AUTO(close) int fd = beneath_open(AT_FDCWD, path, O_PATH, 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    if (S_ISDIR(status.st_mode)) {
        fd_allow_owner(fd, S_IRUSR | S_IXUSR);

        AUTO(closedir) DIR *listing = beneath_list(fd, "");
        for (const struct dirent *entry; (entry = listing_next(listing));) {
            AUTO(free) char *below = path_join(path, entry->d_name);

            disarm(git_folder, below, since);
        }
    } else if (time_compare(status.st_ctim, since) >= 0 && disarm_is_needed(git_folder, path)) {
        if (row_of(git_folder, path)->kind == ROW_CONFIG && S_ISREG(status.st_mode) &&
            strip_in_place(path, status.st_mode))
            return;
        aside_take(path, "a file that git could obey", true);
        hashmap_put(&links, slice_of(path), &links);
    }
}

void disarm_entry(const char *git_folder, const char *path)
{
    disarm(git_folder, path, (struct timespec){0});
}

void disarm_folder(const char *git_folder, struct timespec since)
{
    AUTO(closedir) DIR *listing = beneath_list(AT_FDCWD, git_folder);

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO(free) char *path = path_join(git_folder, entry->d_name);
        const struct row *row = row_of(git_folder, path);

        if (row && row->kind == ROW_INDEX)
            disarm(git_folder, path, since);
    }
    for (size_t i = 0; i < ARRAY_LEN(obeyed); i++) {
        AUTO(free) char *path = path_join(git_folder, obeyed[i]);

        disarm(git_folder, path, since);
    }
}

static void gate_file(const char *git_folder, const char *name)
{
    AUTO(free) char *path = path_join(git_folder, name);
    AUTO(close) int folder = beneath_open(AT_FDCWD, git_folder, O_PATH | O_DIRECTORY, 0);
    AUTO(buffer_release) struct buffer text = {0};
    struct stat status;

    if (beneath_stat(folder, name, &status) < 0 || beneath_read(folder, name, &text) < 0)
        return;

    size_t len = buffer_len(&text);
    bool works = add_gates(&text, path);
    if (works && buffer_len(&text) > len) {
        fd_allow_owner(folder, S_IWUSR);
        works = beneath_write(folder, name, buffer_slice(&text), status.st_mode) == 0;
    }
    if (!works)
        aside_take(path, "a file that git could obey", false);
}

void disarm_gate_remotes(const char *git_folder)
{
    gate_file(git_folder, "config");
    gate_file(git_folder, "config.worktree");
}

void disarm_remove_links(void)
{
    struct hashmap_walk walk = {0};

    for (const struct hashmap_entry *link; (link = hashmap_next(&links, &walk));)
        aside_unlink(link->key);
}
