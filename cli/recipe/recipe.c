#include "cli/recipe/recipe.h"

#include "common/base/memory.h"

static const struct builtin_recipe {
    const char *name;
    struct slice text;
} builtins[] = {
#include <recipes.h>
};

#define STEP_KEYS(type)                                                                            \
    KEY("unset", read_strings, type, step.unset),                                                  \
        KEY("env", read_variables, type, step.variables),                                          \
        KEY("arguments", read_strings, type, step.arguments)

static int read_choice_of_provider(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("sets", read_string, struct recipe_provider, variable),
        KEY("preset", read_string, struct recipe_provider, preset),
        STEP_KEYS(struct recipe_provider),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static int read_providers(struct reader *reader, yaml_node_t *node, void *target)
{
    struct recipe *recipe = target;

    return read_list(reader, node, read_choice_of_provider, sizeof(*recipe->providers),
                     &recipe->providers, &recipe->provider_count);
}

static int read_name_in_home(struct reader *reader, yaml_node_t *node, void *target)
{
    const char **name = target;
    int r = read_string(reader, node, name);

    if (r < 0)
        return r;
    *name += strncmp(*name, "~/", 2) == 0 ? 2 : 0;

    const char *steps = reader_printf(reader, "/%s/", *name);
    if (strstr(steps, "//") || strstr(steps, "/./") || strstr(steps, "/../"))
        return reader_fail(reader, node,
                           "file must be a plain path in the run's home, such as .tool/config.");
    return 0;
}

static int read_json(struct reader *reader, yaml_node_t *node, void *target)
{
    const char **text = target;
    json_error_t problem;
    int r = read_string(reader, node, text);
    AUTO(json_decref) json_t *value = r < 0 ? NULL : json_loads(*text, 0, &problem);

    if (r == 0 && !json_is_object(value))
        return reader_fail(reader, node, "json must be the text of a JSON object%s%s.",
                           value ? "" : ": ", value ? "" : problem.text);
    return r;
}

static int read_setting(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("file", read_name_in_home, struct recipe_setting, file),
        KEY("json", read_json, struct recipe_setting, json),
        KEY("text", read_string, struct recipe_setting, text),
        {0},
    };
    const struct recipe_setting *setting = target;
    int r = read_mapping(reader, node, keys, target);

    if (r == 0 && !setting->json == !setting->text)
        return reader_fail(reader, node, "a setting takes either `json` or `text`.");
    return r;
}

static int read_settings(struct reader *reader, yaml_node_t *node, void *target)
{
    struct recipe *recipe = target;

    return read_list(reader, node, read_setting, sizeof(*recipe->settings), &recipe->settings,
                     &recipe->setting_count);
}

static bool names_a_provider(const char *text)
{
    return strstr(text, "{base_url}") || strstr(text, "{host_url}") || strstr(text, "{host}");
}

static int read_recipe(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        {"version", read_first_version, .required = true},
        KEY("program", read_string, struct recipe, program),
        STEP_KEYS(struct recipe),
        WHOLE_KEY("providers", read_providers),
        WHOLE_KEY("settings", read_settings),
        KEY("unasked", read_strings, struct recipe, unasked),
        {0},
    };
    const struct recipe_step *step = &((struct recipe *)target)->step;
    const char *misplaced = NULL;
    int r = read_versioned(reader, node, keys, target);

    for (size_t i = 0; r == 0 && i < step->variables.count; i++)
        misplaced = names_a_provider(step->variables.items[i].value) ? "env" : misplaced;
    for (size_t i = 0; r == 0 && i < step->arguments.count; i++)
        misplaced = names_a_provider(step->arguments.items[i]) ? "arguments" : misplaced;
    if (misplaced)
        return reader_fail(reader, reader_find(reader, node, misplaced),
                           "{base_url}, {host_url} and {host} are a provider's. Move what uses "
                           "them into an entry of `providers`.");
    return r;
}

static int read_file(struct reader *reader, const char *path, struct recipe *recipe)
{
    struct slice text;
    int r = reader_load(reader, path, &text);

    if (r < 0)
        return error_set(reader->error, -r, "cannot read the recipe %s: %m", path);
    return reader_include(reader, path, text, read_recipe, recipe);
}

int recipe_load(struct recipe *recipe, const struct shell *shell, const char *wanted,
                const char *program, struct error *error)
{
    *recipe = (struct recipe){NEW(struct config)};

    struct reader reader = {.config = recipe->memory, .error = error};
    const char *name = wanted ?: basename(program);
    AUTO(buffer_release) struct buffer known = {0};
    AUTO(free) char *folder = shell_config_folder(shell);
    AUTO(free) char *own = folder ? xasprintf("%s/recipes/%s.yaml", folder, name) : NULL;

    if (wanted && strcmp(wanted, "none") == 0)
        return 0;
    if (wanted && strpbrk(wanted, "./"))
        return read_file(&reader, wanted, recipe);
    if (own && access(own, F_OK) == 0)
        return read_file(&reader, own, recipe);
    for (size_t i = 0; i < ARRAY_LEN(builtins); i++) {
        if (strcmp(name, builtins[i].name) == 0)
            return reader_include(&reader, name, builtins[i].text, read_recipe, recipe);
        buffer_printf(&known, "%s, ", builtins[i].name);
    }
    if (!wanted)
        return 0;
    return error_set(error, ENOENT, "there is no recipe \"%.80s\". Use %snone or a file's path%s%s",
                     name, buffer_string(&known), own ? ", or write " : "", own ?: "");
}

void recipe_release(struct recipe *recipe)
{
    config_free(recipe->memory);
    *recipe = (struct recipe){0};
}
