#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"

static bool timestamps;

void log_add_timestamps(void)
{
    timestamps = true;
}

void log_line(int priority, const char *format, ...)
{
    AUTO(buffer_release) struct buffer line = {0};
    int saved = errno;
    char message[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    if (timestamps)
        buffer_printf(&line, "%s ", clock_format(clock_realtime()).text);
    buffer_printf(&line, "%s: %s", program_invocation_short_name,
                  priority == LOG_WARNING ? "warning: " : "");
    text_escape(&line, slice_of(message));
    fprintf(stderr, "%s\n", buffer_string(&line));
    errno = saved;
}
