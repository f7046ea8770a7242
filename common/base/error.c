#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, int number, const char *code, const char *format, ...)
{
    struct error fresh; /* The arguments may point into the old one. */
    va_list args;

    snprintf(fresh.code, sizeof(fresh.code), "%s", code);
    va_start(args, format);
    errno = number;
    vsnprintf(fresh.message, sizeof(fresh.message), format, args);
    va_end(args);
    *error = fresh;
}

void error_prefix(struct error *error, const char *format, ...)
{
    char context[sizeof(error->message)];
    va_list args;

    va_start(args, format);
    vsnprintf(context, sizeof(context), format, args);
    va_end(args);
    error_format(error, 0, error->code, "%s: %s", context, error->message);
}
