#include "guard/git/gates.h"

#include <fnmatch.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"

/* git prints it after "remote-". It is stored, so it must stay as it is. */
#define GATE "address was set in a Tower run. If you trust it: git config --unset remote.NAME.vcs"

static bool key_is(const struct git_setting *setting, const char *pattern)
{
    return setting->value && fnmatch(pattern, setting->key, 0) == 0;
}

bool setting_is_gate(const struct git_setting *setting)
{
    return key_is(setting, "remote.*.vcs") && strcmp(setting->value, GATE) == 0;
}

static bool names_remote(const struct git_setting *setting)
{
    return (key_is(setting, "branch.*.remote") || key_is(setting, "branch.*.pushremote") ||
            key_is(setting, "remote.pushdefault")) &&
           strcmp(setting->value, ".") != 0;
}

/* What git could call, each under the key of its gate. It takes a name with no URL for a path. */
static void list_addresses(const struct settings *settings, struct settings *addresses)
{
    struct hashmap with_url = {0};

    EACH_SETTING(setting, settings)
    {
        int len = (int)(strrchr(setting->key, '.') - setting->key);
        AUTO(free) char *gate = xasprintf("%.*s.vcs", len, setting->key);

        if (key_is(setting, "remote.*.url"))
            hashmap_put(&with_url, slice_of(gate), &with_url);
        if (key_is(setting, "remote.*.url") || key_is(setting, "remote.*.pushurl"))
            settings_add(addresses, gate, setting->value);
    }
    EACH_SETTING(setting, settings)
    {
        AUTO(free) char *gate = xasprintf("remote.%s.vcs", setting->value ?: "");

        if (names_remote(setting) && !hashmap_get(&with_url, slice_of(gate)))
            settings_add(addresses, gate, setting->value);
    }
    hashmap_clear(&with_url, NULL);
}

static void list_gates(const struct settings *settings, struct hashmap *keys)
{
    EACH_SETTING(setting, settings)
    if (setting_is_gate(setting))
        hashmap_put(keys, slice_of(setting->key), keys);
}

/* Those with no gate before them are the user's. */
static void sort_addresses(const struct settings *settings, struct hashmap *users,
                           struct hashmap *gated)
{
    AUTO(settings_release) struct settings addresses = {0};
    struct hashmap gates = {0};

    list_gates(settings, &gates);
    list_addresses(settings, &addresses);
    EACH_SETTING(address, &addresses)
    hashmap_put(hashmap_get(&gates, slice_of(address->key)) ? gated : users,
                slice_of(address->value), users);
    hashmap_clear(&gates, NULL);
}

/* A local clone, and what a tool clones into the run's home, are too routine for that. */
static void report(const char *path, const struct git_setting *address)
{
    AUTO(buffer_release) struct buffer what = {0};
    AUTO(free) char *shown = without_credentials(address->value);

    if (!strchr(shown, ':') || plan_is_home(path))
        return;
    buffer_printf(&what, "a remote at %.160s. If you trust it: git config -f ", shown);
    text_quote(&what, path);
    buffer_printf(&what, " --unset ");
    text_quote(&what, address->key);
    note_gated(path, buffer_string(&what));
}

void gates_review(const char *path, const struct settings *before, const struct settings *after,
                  struct settings *missing, struct settings *needless)
{
    AUTO(settings_release) struct settings addresses = {0};
    struct hashmap users = {0}, gated = {0}, present = {0}, needed = {0};

    sort_addresses(before, &users, &gated);
    list_gates(after, &present);
    list_addresses(after, &addresses);
    EACH_SETTING(address, &addresses)
    {
        struct slice key = slice_of(address->key);

        if (hashmap_get(&users, slice_of(address->value)))
            continue;
        if (!hashmap_put(&needed, key, &needed) && !hashmap_get(&present, key))
            settings_add(missing, address->key, GATE);
        if (!hashmap_get(&gated, slice_of(address->value)))
            report(path, address);
    }
    EACH_SETTING(setting, after)
    if (setting_is_gate(setting) && !hashmap_get(&needed, slice_of(setting->key)))
        settings_add(needless, setting->key, GATE);

    hashmap_clear(&users, NULL);
    hashmap_clear(&gated, NULL);
    hashmap_clear(&present, NULL);
    hashmap_clear(&needed, NULL);
}
