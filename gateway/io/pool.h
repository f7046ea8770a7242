/* Memory and pipes, lent only while bytes are in flight. Each thread keeps a few spare. */
#pragma once

#include "common/base/buffer.h"

#define POOL_BLOCK_SIZE ((size_t)32 * 1024)
#define POOL_LARGE_SIZE ((size_t)256 * 1024)
#define POOL_PIPE_SIZE ((size_t)1024 * 1024)

/* In the whole process. Linux shrinks a user's new pipes once all of them hold 64 MiB. */
#define POOL_PIPES_MAX 48

/* Gives a block to a buffer that has no memory. It stays an ordinary buffer, and may grow. */
struct buffer *pool_lend(struct buffer *buffer);
struct buffer *pool_lend_large(struct buffer *buffer);

/* Drops the contents and takes the memory back. */
void pool_reclaim(struct buffer *buffer);

static inline void auto_pool_reclaim(struct buffer *buffer)
{
    pool_reclaim(buffer);
}

struct pipe {
    int read_fd, write_fd;
    size_t len; /* Bytes inside. */
};

/* NULL if there is none to be had: copy through memory instead. */
struct pipe *pool_lend_pipe(void);
void pool_reclaim_pipe(struct pipe *pipe);

void pool_release(void);
