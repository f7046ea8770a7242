#include "gateway/io/pool.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "common/base/memory.h"

/* Under AddressSanitizer every block goes back to malloc, so that a stale slice is caught. */
#ifdef __SANITIZE_ADDRESS__
#define KEEP_BLOCKS false
#else
#define KEEP_BLOCKS true
#endif

struct spare_blocks {
    size_t block_size, most, count;
    char *blocks[128];
};

static __thread struct {
    struct spare_blocks small, large;
    struct pipe *pipes[2];
    size_t pipe_count;
} spare = {{POOL_BLOCK_SIZE, 128}, {POOL_LARGE_SIZE, 2}};

static atomic_uint open_pipes;

static struct buffer *lend(struct spare_blocks *shelf, struct buffer *buffer)
{
    if (!buffer->data) {
        buffer->data = shelf->count ? shelf->blocks[--shelf->count] : xmalloc(shelf->block_size);
        buffer->capacity = shelf->block_size;
    }
    return buffer;
}

struct buffer *pool_lend(struct buffer *buffer)
{
    return lend(&spare.small, buffer);
}

struct buffer *pool_lend_large(struct buffer *buffer)
{
    return lend(&spare.large, buffer);
}

void pool_reclaim(struct buffer *buffer)
{
    if (!buffer->data)
        return;

    struct spare_blocks *shelf = buffer->capacity == POOL_LARGE_SIZE ? &spare.large : &spare.small;

    if (KEEP_BLOCKS && buffer->capacity == shelf->block_size && shelf->count < shelf->most) {
        buffer_clear(buffer);
        shelf->blocks[shelf->count++] = buffer->data;
        *buffer = (struct buffer){.sensitive = buffer->sensitive};
    } else {
        buffer_release(buffer);
    }
}

struct pipe *pool_lend_pipe(void)
{
    int fds[2];

    if (spare.pipe_count)
        return spare.pipes[--spare.pipe_count];
    if (open_pipes++ >= POOL_PIPES_MAX || pipe2(fds, O_NONBLOCK | O_CLOEXEC) < 0) {
        open_pipes--;
        return NULL;
    }

    struct pipe *pipe = NEW(struct pipe);

    *pipe = (struct pipe){.read_fd = fds[0], .write_fd = fds[1]};
    (void)fcntl(pipe->write_fd, F_SETPIPE_SZ, POOL_PIPE_SIZE); /* A small pipe works too. */
    return pipe;
}

static void close_pipe(struct pipe *pipe)
{
    close(pipe->read_fd);
    close(pipe->write_fd);
    free(pipe);
    open_pipes--;
}

void pool_reclaim_pipe(struct pipe *pipe)
{
    if (!pipe)
        return;
    /* Bytes left inside belong to one tunnel, and must never reach another. */
    if (pipe->len == 0 && spare.pipe_count < ARRAY_LEN(spare.pipes))
        spare.pipes[spare.pipe_count++] = pipe;
    else
        close_pipe(pipe);
}

void pool_release(void)
{
    while (spare.small.count)
        free(spare.small.blocks[--spare.small.count]);
    while (spare.large.count)
        free(spare.large.blocks[--spare.large.count]);
    while (spare.pipe_count)
        close_pipe(spare.pipes[--spare.pipe_count]);
}
