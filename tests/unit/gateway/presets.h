/* For tests of what reads by a preset's data. */
#pragma once

#include "common/config/config.h"

/* Those that are named for their presets, and `plain`, which has none. They last for good. */
static inline const struct provider *provider_of_preset(const char *name)
{
    static struct config *config;
    struct error error;

    if (!config &&
        config_parse("/t.yaml",
                     SLICE("version: 1\nproviders:\n"
                           "  anthropic: {preset: anthropic}\n  openai: {preset: openai}\n"
                           "  gemini: {preset: gemini}\n  git: {preset: github-git}\n"
                           "  desk: {url: 'https://d.test', mcp: true}\n"
                           "  plain: {url: 'https://p.test'}\n"),
                     &config, &error) < 0)
        abort();
    return config_provider(config, slice_of(name));
}

static inline const struct api *api_of_preset(const char *name)
{
    return provider_of_preset(name)->apis.items[0];
}
