/* Allocation that aborts when memory runs out: a dead service denies, and is restarted. */
#pragma once

#include <stdarg.h>

#include "common/base/cleanup.h"

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Grows `array` by one zeroed element and gives a pointer to it. */
#define ARRAY_PUSH(array, count)                                                                   \
    ((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
NEVER_NULL char *xvasprintf(const char *format, va_list args) __attribute__((format(printf, 1, 0)));
NEVER_NULL void *array_grow(void *array, size_t count, size_t size);
