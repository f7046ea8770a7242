#include "guard/held/secrets.h"

#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/git/layout.h"
#include "guard/git/pointers.h"
#include "guard/git/program.h"
#include "guard/git/settings.h"
#include "guard/held/holds.h"

#define STAGED ":0:" /* gitrevisions(7) */

struct secret_file {
    enum secret_kind kind;
    char *git_folder, *in_index; /* NULL outside a repository. */
    bool loaded, is_tracked;
    struct stat version; /* Of what `shown` was made from. */
    struct buffer shown;
};

static struct hashmap known;

bool is_secret_name(const char *name)
{
    const struct row *row = list_find_name(secret_rows, name);

    return row && row->kind == ROW_SECRET;
}

static void find_repository(struct secret_file *secret, const char *path)
{
    AUTO(free) char *top = xstrdup(path);
    struct stat status;

    for (char *slash; !secret->git_folder && (slash = strrchr(top, '/'));) {
        *slash = '\0';

        AUTO(free) char *dot_git = xasprintf("%s/.git", top);
        if (stat(dot_git, &status) < 0)
            continue;
        secret->git_folder = git_link_target(dot_git, "gitdir: ") ?: TAKE_PTR(dot_git);
        secret->in_index = xasprintf(STAGED "%s", path + strlen(top) + 1);
    }
}

/* Not "whether it is tracked": a run can add any name to the index. */
static void load_recorded(struct secret_file *secret)
{
    secret->is_tracked =
        secret->git_folder && GIT(SLICE(""), &secret->shown, "--git-dir", secret->git_folder,
                                  "cat-file", "blob", secret->in_index) == 0;
}

static void load_scrubbed(struct secret_file *secret, const char *path)
{
    AUTO(settings_release) struct settings all = {0}, shown = {0};

    if (beneath_read(AT_FDCWD, path, &secret->shown) == 0 &&
        settings_parse(&all, buffer_slice(&secret->shown)) == 0 && !settings_scrub(&all, &shown))
        return;
    buffer_clear(&secret->shown);
    settings_format(&shown, &secret->shown);
}

static void refresh(struct secret_file *secret, const char *path)
{
    AUTO(free) char *index = path_join(secret->git_folder ?: "/nonexistent", "index");
    struct stat now = {0};

    stat(secret->kind == SECRET_IN_CONFIG ? path : index, &now);
    if (secret->loaded && same_version(&now, &secret->version))
        return;
    secret->loaded = true;
    secret->version = now;
    buffer_clear(&secret->shown);
    if (secret->kind == SECRET_IN_CONFIG)
        load_scrubbed(secret, path);
    else
        load_recorded(secret);
}

bool secret_add(const char *path, enum secret_kind kind)
{
    const struct guarded_share *share = plan_share(path);
    struct secret_file *secret = hashmap_get(&known, slice_of(path));
    AUTO(buffer_release) struct buffer text = {0};

    if (!share || share->reach == REACH_NONE || (share->named && strcmp(share->path, path) == 0))
        return false;
    if (!secret) {
        hashmap_put(&known, slice_of(path), secret = NEW(struct secret_file));
        secret->kind = kind;
        find_repository(secret, path);
    }
    refresh(secret, path);

    int status = beneath_read(AT_FDCWD, path, &text);
    bool differs =
        status == -EFBIG || !slice_equal(buffer_slice(&text), buffer_slice(&secret->shown));
    if (differs)
        note_hidden(path, kind == SECRET_IN_CONFIG ? "credentials"
                          : secret->is_tracked     ? "its uncommitted changes"
                                                   : "its contents");
    return differs || (kind == SECRET_UNRECORDED && !secret->is_tracked);
}

/* Packages ship such files, and a cover would keep them from being removed. So among packages only
 * those are hidden that a run has moved there. */
static bool is_a_packages(const char *path)
{
    AUTO(free) char *stored = aside_name(path), *mark = xasprintf("%s.hidden", stored);
    struct stat status;

    if (!is_skipped(path))
        return false;
    if (cover_find(path))
        beneath_write(aside_folder(true), mark, SLICE(""), 0600);
    return beneath_stat(aside_folder(false), mark, &status) < 0;
}

static bool may_be_users(const char *path, enum author author, bool is_unmarked)
{
    if (author == BY_RUN_UNLESS_COVERED)
        return secret_is_known(path) || is_unmarked;
    return author != BY_RUN;
}

void secret_examine(const char *path, const struct stat *status, enum author author,
                    bool is_unmarked)
{
    struct stat target;

    if (plan_is_home(path) || is_a_packages(path) || !may_be_users(path, author, is_unmarked))
        return;
    if (S_ISREG(status->st_mode) && secret_add(path, SECRET_UNRECORDED))
        cover_add(COVER_HELD, path, NULL);
    else if (S_ISLNK(status->st_mode) && stat(path, &target) == 0 && S_ISREG(target.st_mode))
        hold_pointer(path, POINTER_SECRET, NULL);
}

bool secret_is_known(const char *path)
{
    return hashmap_get(&known, slice_of(path)) != NULL;
}

bool secret_show(const char *path, struct buffer *text)
{
    struct secret_file *secret = hashmap_get(&known, slice_of(path));

    if (secret) {
        refresh(secret, path);
        buffer_append(text, buffer_slice(&secret->shown));
    }
    return secret != NULL;
}

static bool belongs_to(const struct secret_file *secret, const char *git_folder)
{
    AUTO(free) char *common = git_common_folder(secret->git_folder), *real = realpath(common, NULL);

    return real && strcmp(real, git_folder) == 0;
}

void secrets_exclude(const char *git_folder, struct buffer *text)
{
    struct hashmap_walk walk = {0};

    for (const struct hashmap_entry *entry; (entry = hashmap_next(&known, &walk));) {
        const struct secret_file *secret = entry->value;

        if (secret->kind != SECRET_UNRECORDED || secret->is_tracked || !secret->git_folder ||
            strchr(secret->in_index, '\n') || !belongs_to(secret, git_folder))
            continue;
        buffer_printf(text, "\n/");
        for (const char *c = secret->in_index + strlen(STAGED); *c; c++)
            buffer_printf(text, strchr("\\*?[ ", *c) ? "\\%c" : "%c", *c);
        buffer_printf(text, "\n");
    }
}
