#include "guard/git/settings.h"

#include <ctype.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "guard/base/lists.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/git/program.h"

/* A user's name that is this long is taken for a token. */
#define TOKEN_LENGTH 20

/* ssh puts the user and the host into commands, and NAME::ADDRESS starts git-remote-NAME. */
#define WORD "[A-Za-z0-9_][A-Za-z0-9._~+=-]*"
#define HOST "(" WORD "|\\[[0-9A-Fa-f:]+\\])"
static struct row address = {
    .expression = "(https?|ssh|git)://(" WORD "(:" WORD ")?@)?" HOST "(:[0-9]+)?(/.*)?"
                  "|(" WORD "@)?" WORD ":([^:/-]|/[^/]).*"
                  "|(file://)?[^:-][^:]*",
};

void settings_add(struct settings *settings, const char *key, const char *value)
{
    *ARRAY_PUSH(settings->items, settings->count) =
        (struct git_setting){xstrdup(key), value ? xstrdup(value) : NULL};
}

void settings_release(struct settings *settings)
{
    EACH_SETTING(setting, settings)
    {
        free(setting->key);
        free(setting->value);
    }
    free(settings->items);
    *settings = (struct settings){0};
}

/* Several parts of the guard read the same file in a row, and git takes milliseconds to start. */
static int list_settings(struct slice text, struct slice *list)
{
    static struct buffer last_text, last_list;
    static int last_status;

    if (last_status < 0 || !slice_equal(text, buffer_slice(&last_text))) {
        buffer_clear(&last_text);
        buffer_clear(&last_list);
        buffer_append(&last_text, text);
        last_status = GIT(text, &last_list, "config", "--file", "-", "--no-includes", "-lz");
    }
    *list = buffer_slice(&last_list);
    return last_status > 0 ? -EINVAL : last_status;
}

int settings_parse(struct settings *settings, struct slice text)
{
    struct slice list = {0}, entry;
    int status = text.len ? list_settings(text, &list) : 0;

    if (status < 0)
        return status;
    for (struct slice rest = list; slice_cut(rest, '\0', &entry, &rest);) {
        AUTO(free) char *key = xstrndup(entry.ptr, entry.len);
        char *value = key;

        strsep(&value, "\n");
        if (strchr(key, '.')) /* git gives no meaning to a key outside any section. */
            settings_add(settings, key, value);
    }
    return 0;
}

static void append_section(struct buffer *text, struct slice section)
{
    struct slice name, subsection;

    if (!slice_cut(section, '.', &name, &subsection))
        return buffer_printf(text, "[%.*s]\n", SLICE_ARG(name));
    buffer_printf(text, "[%.*s \"", SLICE_ARG(name));
    text_escape_for_git(text, subsection);
    buffer_printf(text, "\"]\n");
}

static void append_value(struct buffer *text, const char *value)
{
    size_t len = strlen(value);
    bool plain = len && !strpbrk(value, "#;\t\r\v\f") && value[0] != ' ' && value[len - 1] != ' ';

    buffer_printf(text, plain ? " = " : " = \"");
    text_escape_for_git(text, slice_of(value));
    if (!plain)
        buffer_printf(text, "\"");
}

void settings_format(const struct settings *settings, struct buffer *text)
{
    struct slice last = {0};

    EACH_SETTING(setting, settings)
    {
        const char *dot = strrchr(setting->key, '.');
        struct slice section = {setting->key, dot - setting->key};

        if (!last.ptr || !slice_equal(section, last))
            append_section(text, section);
        last = section;
        buffer_printf(text, "\t%s", dot + 1);
        if (setting->value)
            append_value(text, setting->value);
        buffer_printf(text, "\n");
    }
}

/* Each key gets the values that it has in `a` and in `b`, each list as one text. */
static void gather(const struct settings *settings, struct hashmap *values, size_t side)
{
    EACH_SETTING(setting, settings)
    {
        struct buffer *pair = hashmap_get(values, slice_of(setting->key));

        if (!pair)
            hashmap_put(values, slice_of(setting->key), pair = xcalloc(2, sizeof(*pair)));
        buffer_printf(&pair[side], "%s%s%c", setting->value ? "=" : "", setting->value ?: "", 0);
    }
}

void settings_compare(const struct settings *a, const struct settings *b, struct hashmap *keys)
{
    struct hashmap values = {0};
    struct hashmap_walk walk = {0};

    gather(a, &values, 0);
    gather(b, &values, 1);
    for (const struct hashmap_entry *entry; (entry = hashmap_next(&values, &walk));) {
        struct buffer *pair = entry->value;

        if (!slice_equal(buffer_slice(&pair[0]), buffer_slice(&pair[1])))
            hashmap_put(keys, slice_of(entry->key), keys);
        buffer_release(&pair[0]);
        buffer_release(&pair[1]);
    }
    hashmap_clear(&values, free);
}

static bool has_control(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return true;
    return false;
}

bool setting_is_harmless(const struct git_setting *setting)
{
    struct row *row = list_find_name(git_key_rows, setting->key);
    const char *value = setting->value ?: "true";

    /* git hands the name of a remote to its own commands, where "-" would start an option. */
    if (!row || row->kind == ROW_SECRET || strchr(setting->key, '.')[1] == '-' ||
        has_control(setting->key) || has_control(value))
        return false;
    return row_accepts(row->kind == ROW_ADDRESS ? &address : row, slice_of(value));
}

size_t settings_hash_size(const struct settings *settings)
{
    bool has_version = false, is_sha256 = false;

    EACH_SETTING(setting, settings)
    {
        has_version |= strcmp(setting->key, "core.repositoryformatversion") == 0;
        if (strcmp(setting->key, "extensions.objectformat") == 0)
            is_sha256 = slice_equal(slice_of(setting->value), SLICE("sha256"));
    }
    return has_version && is_sha256 ? 32 : 20;
}

char *without_credentials(const char *text)
{
    AUTO(buffer_release) struct buffer clean = {0};

    for (const char *scheme_end; (scheme_end = strstr(text, "://"));) {
        const char *authority = scheme_end + strlen("://");
        const char *at = memrchr(authority, '@', strcspn(authority, "/ \t"));
        size_t len = at ? at - authority : 0;

        buffer_append(&clean, (struct slice){text, authority - text});
        text = at && (len >= TOKEN_LENGTH || memchr(authority, ':', len)) ? at + 1 : authority;
    }
    return xasprintf("%s%s", buffer_string(&clean), text);
}

bool setting_is_secret(const struct git_setting *setting)
{
    struct row *row = list_find_name(git_key_rows, setting->key);
    AUTO(free) char *value = setting->value ? without_credentials(setting->value) : NULL;

    return value && row && row->kind == ROW_SECRET && row_accepts(row, slice_of(value));
}

bool settings_scrub(const struct settings *all, struct settings *shown)
{
    bool found = false;

    EACH_SETTING(setting, all)
    {
        AUTO(free) char *key = without_credentials(setting->key);
        AUTO(free) char *value = setting->value ? without_credentials(setting->value) : NULL;
        bool secret = setting_is_secret(setting);

        found |= secret || strcmp(key, setting->key) != 0 ||
                 (value && strcmp(value, setting->value) != 0);
        if (!secret && strchr(key, '.'))
            settings_add(shown, key, value);
    }
    return found;
}

int settings_set_aside(const struct settings *settings, const char *path, const char *kept_as)
{
    AUTO(buffer_release) struct buffer text = {0}, keys = {0};
    const char *last = "";

    EACH_SETTING(setting, settings)
    {
        /* Submodules and agents' snapshots have this, and work as well without it. */
        bool routine = strcmp(setting->key, "core.worktree") == 0 &&
                       (strstr(path, "/modules/") || plan_is_home(path));

        if (!routine && strcmp(setting->key, last) != 0)
            buffer_printf(&keys, "%s%s", *last ? ", " : "git's setting of ", setting->key);
        last = routine ? last : setting->key;
    }
    settings_format(settings, &text);

    int status = aside_write(kept_as, buffer_slice(&text));
    if (status == 0 && *last)
        aside_note(path, kept_as, buffer_string(&keys));
    return status;
}
