#include "gateway/io/pool.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "common/memory.h"

/* Under AddressSanitizer every block goes back to malloc, so that a stale slice is caught. */
#ifdef __SANITIZE_ADDRESS__
#define KEEP_BLOCKS false
#else
#define KEEP_BLOCKS true
#endif

static __thread struct {
    char *blocks[128];
    size_t block_count;
    struct pipe *pipes[2];
    size_t pipe_count;
} spare;

static atomic_uint open_pipes;

struct buffer *pool_lend(struct buffer *buffer)
{
    if (!buffer->data) {
        buffer->data =
            spare.block_count ? spare.blocks[--spare.block_count] : xmalloc(POOL_BLOCK_SIZE);
        buffer->capacity = POOL_BLOCK_SIZE;
    }
    return buffer;
}

void pool_reclaim(struct buffer *buffer)
{
    if (!buffer->data)
        return;
    if (KEEP_BLOCKS && buffer->capacity == POOL_BLOCK_SIZE &&
        spare.block_count < ARRAY_LEN(spare.blocks)) {
        buffer_clear(buffer);
        spare.blocks[spare.block_count++] = buffer->data;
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
    while (spare.block_count)
        free(spare.blocks[--spare.block_count]);
    while (spare.pipe_count)
        close_pipe(spare.pipes[--spare.pipe_count]);
}
