#include "cli/recipe/apply.h"

#include "cli/base/advice.h"
#include "common/base/log.h"
#include "common/base/memory.h"

static bool lacks_key(const struct recipe_context *context, const struct provider *provider)
{
    const json_t *name;
    size_t i;

    json_array_foreach(context->missing_keys, i, name)
        if (slice_equal(slice_of(json_string_value(name)), slice_of(provider->name)))
            return true;
    return false;
}

static bool only_asks_about_itself(char *const *command)
{
    return command[1] && !command[2] &&
           (strcmp(command[1], "--version") == 0 || strcmp(command[1], "--help") == 0);
}

static void advise_provider(const struct recipe *recipe, const struct recipe_context *context)
{
    const struct recipe_provider *first = recipe->providers;
    AUTO(free)
    char *kind = first->preset ? xasprintf("with `preset: %s`", first->preset)
                               : xasprintf("that sets %s", first->variable);

    log_warning("operator %s has no provider that %s can use. Root can add one %s to %s, list it "
                "in profile %s, and run `tower reload`",
                context->who->name, context->command[0], kind, context->layout->config,
                context->who->profile->name);
}

int recipe_choose_providers(struct recipe *recipe, const struct recipe_context *context,
                            struct error *error)
{
    const struct config *config = context->config;
    AUTO(buffer_release) struct buffer commands = {0};
    bool is_served = recipe->provider_count == 0 || only_asks_about_itself(context->command);

    for (size_t i = 0; i < recipe->provider_count; i++) {
        struct recipe_provider *entry = &recipe->providers[i];

        for (size_t j = 0; j < config->provider_count; j++) {
            const struct provider *provider = &config->providers[j];

            if (!operator_has_provider(context->who, provider) ||
                !provider_variable(provider, entry->variable))
                continue;
            if (provider->key_is_optional || !lacks_key(context, provider)) {
                entry->chosen = provider;
                is_served = true;
                break;
            }

            buffer_printf(&commands, buffer_len(&commands) ? " or `" : "`");
            ADVISE(&commands, context->layout, config, NEEDS_ROOT, "secret", "set", provider->name,
                   "--operator", context->who->name);
            buffer_printf(&commands, "`");
        }
        is_served |= environment_get(context->asked, entry->variable) != NULL;
    }
    if (!is_served && buffer_len(&commands) > 0)
        return error_set(error, ENOKEY, "%s was not started, as no key is stored for it. Run %s",
                         context->command[0], buffer_string(&commands));
    if (!is_served)
        advise_provider(recipe, context);
    return 0;
}

static bool fill_in(json_t *object, json_t *defaults)
{
    bool changed = false;
    const char *key;
    json_t *value;

    json_object_foreach(defaults, key, value) {
        json_t *present = json_object_get(object, key);

        if (!present)
            changed |= json_object_set(object, key, value) == 0;
        else if (json_is_object(present))
            changed |= fill_in(present, value);
    }
    return changed;
}

/* A file that is not plain JSON, such as one with comments, is the user's own work. */
char *recipe_fill_setting(const char *present, const void *context)
{
    const struct recipe_setting *setting = context;

    if (setting->text)
        return *present ? NULL : xstrdup(setting->text);

    AUTO(json_decref) json_t *object = json_loads(*present ? present : "{}", 0, NULL);
    AUTO(json_decref) json_t *defaults = json_loads(setting->json, 0, NULL);
    return json_is_object(object) && fill_in(object, defaults) ? json_dumps(object, JSON_INDENT(2))
                                                               : NULL;
}

void recipe_seed(const struct recipe *recipe, struct home *home)
{
    for (size_t i = 0; i < recipe->setting_count; i++)
        home_edit(home, recipe->settings[i].file, recipe_fill_setting, &recipe->settings[i]);
}

/* `entry` is NULL for the recipe's own step. */
static char *expand(const struct recipe_provider *entry, const struct runtime_access *access,
                    const char *text)
{
    AUTO(free) char *name = entry ? xasprintf("$%s", entry->variable) : NULL;
    AUTO(buffer_release) struct buffer template = {0};

    for (const char *found; name && (found = strstr(text, name)); text = found + strlen(name))
        buffer_printf(&template, "%.*s%s", (int)(found - text), text,
                      provider_variable(entry->chosen, entry->variable));
    buffer_append(&template, slice_of(text));
    return access_expand(access, entry ? entry->chosen : NULL, buffer_string(&template));
}

static void change_variables(const struct recipe_step *step, const struct recipe_provider *entry,
                             const struct runtime_access *access, struct environment *environment)
{
    for (size_t i = 0; i < step->unset.count; i++)
        environment_unset(environment, step->unset.items[i]);
    for (size_t i = 0; i < step->variables.count; i++) {
        const struct variable *variable = &step->variables.items[i];
        AUTO(free) char *value = expand(entry, access, variable->value);

        environment_set(environment, variable->name, value);
    }
}

void recipe_change_variables(const struct recipe *recipe, const struct runtime_access *access,
                             struct environment *environment)
{
    change_variables(&recipe->step, NULL, access, environment);
    /* Backwards, so that the first has the last word. */
    for (size_t i = recipe->provider_count; i-- > 0;)
        if (recipe->providers[i].chosen)
            change_variables(&recipe->providers[i].step, &recipe->providers[i], access,
                             environment);
}

struct words {
    char **list;
    size_t count;
};

static void add_arguments(struct words *words, const struct recipe_step *step,
                          const struct recipe_provider *entry, const struct runtime_access *access)
{
    for (size_t i = 0; i < step->arguments.count; i++)
        *ARRAY_PUSH(words->list, words->count) = expand(entry, access, step->arguments.items[i]);
}

char **recipe_command(const struct recipe *recipe, const struct runtime_access *access,
                      char *const *command)
{
    struct words words = {0};
    bool added = false;

    for (; *command; command++) {
        *ARRAY_PUSH(words.list, words.count) = xstrdup(*command);
        if (added || (recipe->program && strcmp(basename(*command), recipe->program) != 0))
            continue;
        added = true;
        add_arguments(&words, &recipe->step, NULL, access);
        for (size_t i = 0; i < recipe->provider_count; i++)
            if (recipe->providers[i].chosen)
                add_arguments(&words, &recipe->providers[i].step, &recipe->providers[i], access);
    }
    *ARRAY_PUSH(words.list, words.count) = NULL;
    return words.list;
}

void words_free(char **words)
{
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}
