/* Secrets live in mappings of their own, cut into blocks whose sizes are powers of two. A freed
 * block is wiped and kept for the next secret of its size, so a request makes no system call.
 * OpenSSL's secure heap would do, but its size is fixed at start and the gateway's need is not. */
#include "common/base/secret.h"

#include <jansson.h>
#include <malloc.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <sys/mman.h>

#include "common/base/log.h"

#define SMALLEST_ORDER 6
#define MAPPING_ORDER 12
#define LARGEST_ORDER 30

/* The secret follows its block's header. */
struct block {
    struct block *next_free;
    size_t size; /* Of header, secret and NUL. */
};

static struct block *free_blocks[LARGEST_ORDER + 1];
static pthread_mutex_t free_blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static unsigned order_of(size_t size)
{
    unsigned order = SMALLEST_ORDER;

    while (((size_t)1 << order) < size)
        order++;
    return order;
}

static char *map_locked(size_t size)
{
    static bool warned;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED || madvise(pages, size, MADV_DONTDUMP) < 0) {
        log_error("no memory for a key: %s", strerror(errno));
        abort();
    }
    if (mlock(pages, size) < 0 && !warned) {
        log_warning("keys may reach swap, since memory cannot be locked (%s); raise `ulimit -l`",
                    strerror(errno));
        warned = true;
    }
    return pages;
}

static void keep_block(struct block *block, unsigned order)
{
    block->next_free = free_blocks[order];
    free_blocks[order] = block;
}

static struct block *take_block(unsigned order)
{
    if (!free_blocks[order]) {
        size_t size = (size_t)1 << (order > MAPPING_ORDER ? order : MAPPING_ORDER);
        char *pages = map_locked(size);

        for (size_t offset = (size_t)1 << order; offset < size; offset += (size_t)1 << order)
            keep_block((struct block *)(pages + offset), order);
        return (struct block *)pages;
    }

    struct block *block = free_blocks[order];
    free_blocks[order] = block->next_free;
    return block;
}

struct secret *secret_new(size_t len)
{
    if (len > (size_t)1 << (LARGEST_ORDER - 1))
        abort();

    size_t size = sizeof(struct block) + sizeof(struct secret) + len + 1;
    pthread_mutex_lock(&free_blocks_lock);
    struct block *block = take_block(order_of(size));
    pthread_mutex_unlock(&free_blocks_lock);

    struct secret *secret = (struct secret *)(block + 1);
    block->size = size;
    secret->len = len;
    return secret;
}

struct secret *secret_copy(struct slice bytes)
{
    struct secret *secret = secret_new(bytes.len);

    if (bytes.len)
        memcpy(secret->bytes, bytes.ptr, bytes.len);
    return secret;
}

struct secret *secret_random(size_t len)
{
    struct secret *secret = secret_new(len);

    if (RAND_priv_bytes(secret->bytes, (int)len) != 1) {
        log_error("the system gives no random bytes");
        abort();
    }
    return secret;
}

void secret_free(struct secret *secret)
{
    if (!secret)
        return;

    struct block *block = (struct block *)secret - 1;
    size_t size = block->size;
    if (size == 0)
        abort(); /* Freed twice. */
    explicit_bzero(block, size);

    pthread_mutex_lock(&free_blocks_lock);
    keep_block(block, order_of(size));
    pthread_mutex_unlock(&free_blocks_lock);
}

static void wipe_and_free(void *memory)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

void secret_wipe_json(void)
{
    json_set_alloc_funcs(malloc, wipe_and_free);
}
