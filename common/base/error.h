/* An error for a person: its message names the cause and the remedy. */
#pragma once

#include "common/base/cleanup.h"

struct error {
    char code[40]; /* For programs, such as "decrypt_failed". Empty if none applies. */
    char message[1024];
};

/* Each takes a positive errno and gives it back negated, for `return error_set(...)`.
 * In the format, %m stands for that errno. */
#define error_set(error, number, ...) error_set_code(error, number, "", __VA_ARGS__)
#define error_set_code(error, number, code, ...)                                                   \
    ({                                                                                             \
        int negated_ = -(number);                                                                  \
        error_format(error, -negated_, code, __VA_ARGS__);                                         \
        negated_ < 0 ? negated_ : -EIO;                                                            \
    })

void error_format(struct error *error, int number, const char *code, const char *format, ...)
    PRINTF_LIKE(4);

/* Puts context in front of the message: "context: message". */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
