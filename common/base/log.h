/* Lines for standard error. Control characters are escaped, so any text is safe to pass. */
#pragma once

#include <syslog.h>

#include "common/base/cleanup.h"

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)

void log_line(int priority, const char *format, ...) PRINTF_LIKE(2);

/* For a log file; the journal adds its own. */
void log_add_timestamps(void);
