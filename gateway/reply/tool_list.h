/* Leaves out of an MCP server's answer to `tools/list` the tools that the runtime may not call. */
#pragma once

#include "common/base/buffer.h"

/* Each list has a pattern on each line, and must outlast the filter. */
struct tool_list *tool_list_new(struct slice shown, struct slice hidden, bool in_events);
void tool_list_free(struct tool_list *list); /* Takes NULL. */

/* -EBADMSG if a list breaks off, or a tool's description is too long to hold. */
int tool_list_feed(struct tool_list *list, struct slice input, struct buffer *out);
