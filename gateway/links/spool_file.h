/* The spool's file: frames, to which each addition is appended. */
#pragma once

#include "common/base/buffer.h"

struct spool_file {
    char *path;
    int fd;
    size_t appended;   /* Since it was last written whole. */
    bool is_behind;    /* It lacks something, or may end in half a frame. */
    uint64_t next_try; /* After a failure. */
};

/* Reads what it holds into `frames`. */
int spool_file_open(struct spool_file *file, const char *path, struct buffer *frames);

/* False if it is time to write it whole instead. */
bool spool_file_append(struct spool_file *file, struct slice frames);
void spool_file_replace(struct spool_file *file, struct slice frames);

void spool_file_close(struct spool_file *file);
