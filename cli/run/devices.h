/* --device: character devices of the host, such as a GPU, that a run may open. */
#pragma once

#include "cli/view/view.h"
#include "common/base/text.h"

bool path_is_device(const char *path);

/* Takes a device, or a folder of them such as /dev/dri. `groups` are those that the run keeps. */
int devices_share(struct view *view, const char *path, const json_t *groups, struct error *error);
