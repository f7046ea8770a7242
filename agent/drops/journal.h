/* The journal's copy of each row. A thread writes it, since a stalled journald blocks. */
#pragma once

#include <pthread.h>

#include "common/base/text.h"

struct journal {
    int queue, thread_end;
    pthread_t thread;
};

int journal_start(struct journal *journal);

/* Never waits. With the queue full, the row is left to the audit log alone. */
void journal_write(const struct journal *journal, const json_t *row);

/* Gives the thread a moment to write what is queued. */
void journal_stop(struct journal *journal);

/* A row as one line for people. */
void journal_describe(struct buffer *out, const json_t *row);
