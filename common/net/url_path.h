/* A request's path as rules see it. */
#pragma once

#include "common/base/buffer.h"

/* Decodes escapes and merges slashes. A path that servers would resolve in different ways is
 * -EBADMSG: a dot segment in any spelling, a broken escape, an escaped NUL. `storage` has room for
 * `raw.len` bytes; `normalised` points into it, or at `raw` if nothing changed. */
int http_path_normalise(struct slice raw, char *storage, struct slice *normalised,
                        const char **reason);

/* In lower case, without trailing slashes. It replaces what `storage` held. */
struct slice http_path_fold(struct slice path, struct buffer *storage);
