/* The files of panel/web/, embedded in the program. */
#pragma once

#include "common/base/slice.h"

struct asset {
    const char *path, *type;
    const char *start, *end;
};

const struct asset *asset_find(const char *path); /* NULL if there is none. */

/* The page for someone who has not signed in. */
const struct asset *asset_signed_out(void);
