/* The keys staged for one start. Releasing it removes them, whether or not the start succeeded:
 * a container keeps its mount of a file that has no name left on the host. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/slice.h"

struct key_handover {
    char **files;
    size_t count;
};

/* `staged` is valid until the handover is released. */
int handover_add(struct key_handover *handover, struct slice key, uid_t uid, const char **staged,
                 struct error *error);
int handover_add_file(struct key_handover *handover, const char *path, uid_t uid,
                      const char **staged, struct error *error);

void handover_release(struct key_handover *handover);

static inline void auto_handover_release(struct key_handover *handover)
{
    handover_release(handover);
}
