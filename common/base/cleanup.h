/* Scope-bound ownership. A resource leaves its scope only through TAKE_PTR() or TAKE_FD(). */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* `DEFINE_AUTO(FILE *, fclose)` once, then `AUTO(fclose) FILE *file = fopen(...)`. */
#define AUTO(release) __attribute__((cleanup(auto_##release)))
#define DEFINE_AUTO(type, release)                                                                 \
    static inline __attribute__((unused)) void auto_##release(type *owner)                         \
    {                                                                                              \
        if (*owner)                                                                                \
            release(*owner);                                                                       \
    }

#define TAKE_PTR(owner)                                                                            \
    ({                                                                                             \
        __typeof__(owner) taken_ = (owner);                                                        \
        (owner) = NULL;                                                                            \
        taken_;                                                                                    \
    })

#define TAKE_FD(owner)                                                                             \
    ({                                                                                             \
        int taken_ = (owner);                                                                      \
        (owner) = -1;                                                                              \
        taken_;                                                                                    \
    })

static inline void auto_free(void *owner)
{
    free(*(void **)owner);
}

/* Also the way to close a descriptor that lives in a struct: it leaves -1 behind. */
static inline void auto_close(int *owner)
{
    int saved = errno;

    if (*owner >= 0)
        close(*owner);
    *owner = -1;
    errno = saved;
}
