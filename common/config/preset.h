/* Finds presets: those of presets/, which the build embeds, and the user's own files. */
#pragma once

#include "common/config/reader.h"

/* `node` is a built-in preset's name, or a path. Gives that document to `read`. */
int preset_include(struct reader *reader, yaml_node_t *node, read_fn read, void *target);

/* One array of a provider's own elements and then its preset's. */
void *preset_join(struct reader *reader, const void *own, size_t own_count, const void *inherited,
                  size_t inherited_count, size_t size);
