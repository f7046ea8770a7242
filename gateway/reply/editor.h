/* Changes single values of a JSON reply as it streams by: a `link` comes to lead back through the
 * gateway, and a `secret` is emptied. All else passes as it came. */
#pragma once

#include "common/config/api.h"
#include "gateway/reply/rewrite.h"

/* What `rewrite` points to must outlast it. */
struct editor *editor_new(const struct api *api, struct rewrite rewrite);
void editor_free(struct editor *editor); /* Takes NULL. */

void editor_feed(struct editor *editor, struct slice input, struct buffer *out);
