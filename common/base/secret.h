/* The one type for keys: locked in memory, left out of dumps, wiped when freed. */
#pragma once

#include <stdint.h>

#include "common/base/cleanup.h"
#include "common/base/slice.h"

struct secret {
    size_t len;      /* May be lowered. */
    uint8_t bytes[]; /* With a NUL behind them. */
};

struct secret *secret_new(size_t len) __attribute__((returns_nonnull)); /* Zeroed. */
struct secret *secret_copy(struct slice bytes) __attribute__((returns_nonnull));
struct secret *secret_random(size_t len) __attribute__((returns_nonnull));
void secret_free(struct secret *secret);
DEFINE_AUTO(struct secret *, secret_free)

static inline struct slice secret_slice(const struct secret *secret)
{
    return (struct slice){(const char *)secret->bytes, secret->len};
}

/* From now on jansson wipes whatever it frees. For programs whose messages carry keys. */
void secret_wipe_json(void);
