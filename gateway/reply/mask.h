/* The byte strings in which a credential can come back. */
#pragma once

#include "common/base/cleanup.h"
#include "common/base/slice.h"

/* It never changes, so requests on one thread may share it. */
struct mask {
    size_t references;
    struct secret *storage;
    size_t count, shortest;
    struct slice forms[]; /* None is empty. */
};

/* Each credential as it is, URL-encoded, JSON-escaped, and within base64. It keeps copies. */
struct mask *mask_new(const struct slice *credentials, size_t count);

/* Both take NULL. */
struct mask *mask_ref(struct mask *mask);
void mask_unref(struct mask *mask);
DEFINE_AUTO(struct mask *, mask_unref)
