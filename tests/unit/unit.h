/* cmocka, with the headers that it needs in front of it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/buffer.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_slice_equal(bytes, text)                                                            \
    do {                                                                                           \
        struct slice actual_ = (bytes);                                                            \
        if (!slice_equal(actual_, slice_of(text)))                                                 \
            fail_msg("\"%.*s\" is not \"%s\"", SLICE_ARG(actual_), text);                          \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)
