/* Finds presets: those of presets/, which the build embeds, and the user's own files. */
#pragma once

#include "common/config/reader.h"

enum preset_kind { PRESET_OF_PROVIDER, PRESET_OF_API };

/* Else it is a path. */
static inline bool preset_is_built_in(const char *name)
{
    return !strpbrk(name, "./");
}

/* `name` is the text of `node`. Gives the document that it names to `read`. */
int preset_include(struct reader *reader, yaml_node_t *node, enum preset_kind kind,
                   const char *name, read_fn read, void *target);

/* One array of a provider's own elements and then its preset's. */
void *preset_join(struct reader *reader, const void *own, size_t own_count, const void *inherited,
                  size_t inherited_count, size_t size);
