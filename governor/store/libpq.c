#include "governor/store/libpq.h"

#include <dlfcn.h>
#include <stdbool.h>

struct libpq pq;

int libpq_load(struct error *error)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_NODELETE);
    bool whole = library != NULL;

#define RESOLVE(name) whole = whole && (pq.name = dlsym(library, "PQ" #name));
    LIBPQ_FUNCTIONS(RESOLVE)
#undef RESOLVE

    if (!whole)
        return error_set(error, ELIBACC,
                         "A PostgreSQL store needs libpq 14 or later (%s). Install libpq5.",
                         dlerror());
    return 0;
}
