/* From text to a YAML document. libyaml's own loader has no limits, and does not know `<<:`. */
#pragma once

#include "common/config/reader.h"

/* Fills `reader->document`, which the caller deletes, also after an error. */
int yaml_tree_build(struct reader *reader, struct slice text);

yaml_mark_t yaml_mark_at(struct slice text, size_t offset);
