/* Someone to ask about the log: the governor or, while that is stopped, a copy of it run offline.
 */
#pragma once

#include "common/ipc/rpc.h"

struct log_source {
    struct rpc_client client;
    pid_t child;
    bool needs_governor;
};

#define LOG_SOURCE_CLOSED ((struct log_source){.client = {.channel = {.fd = -1}}})

/* Like rpc_call(). It connects when it has to, so it outlasts a restart of the governor. */
int log_source_call(struct log_source *source, const struct layout *layout, const char *method,
                    json_t *params, json_t **result, struct error *error);

/* Starts `tower-governor --offline`, with nothing said to it yet. */
int log_source_spawn(struct log_source *source, const struct layout *layout, struct error *error);

void log_source_close(struct log_source *source);

static inline void auto_log_source_close(struct log_source *source)
{
    log_source_close(source);
}
