#include "gateway/shared/origin.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/base/memory.h"

#define TURNED_AWAY_PER_ORIGIN 32
#define TURNED_AWAY_IN_ALL 128

/* For listeners, links, pipes, idle upstream connections and those being turned away. */
#define DESCRIPTORS_RESERVED ((size_t)1024)

/* An operator gets three quarters of what the others leave, so there is always room for the next.
 */
#define HELD_FOR_EACH_FREE 3

static atomic_size_t connections, turned_away;
static pthread_mutex_t shares_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hashmap shares;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct connection_limits connection_limits_of(const struct config *whole)
{
    const struct gateway_config *config = &whole->gateway;
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);

    /* Each client takes two: its own, and one upstream. */
    size_t reserved = smaller(DESCRIPTORS_RESERVED, descriptors.rlim_cur / 4);
    size_t carried = (descriptors.rlim_cur - reserved) / 2;

    return (struct connection_limits){smaller(config->max_connections, carried),
                                      smaller(config->max_connections_per_sandbox, carried / 2),
                                      whole->operator_count > 1};
}

struct connection_share *share_of(struct slice operator_name)
{
    pthread_mutex_lock(&shares_lock);

    struct connection_share *share = hashmap_get(&shares, operator_name);

    if (!share) {
        share = xcalloc(1, sizeof(*share) + operator_name.len + 1);
        snprintf(share->operator_name, operator_name.len + 1, "%.*s", SLICE_ARG(operator_name));
        hashmap_put(&shares, operator_name, share);
    }
    pthread_mutex_unlock(&shares_lock);
    return share;
}

void shares_release(void)
{
    hashmap_clear(&shares, free);
}

/* `others` are all connections but the one in question. */
static bool share_has_room(const struct connection_share *share, struct connection_limits limits,
                           size_t others)
{
    return !share || !limits.is_shared ||
           share->connections <
               HELD_FOR_EACH_FREE * (limits.in_all - smaller(others, limits.in_all));
}

bool share_move(struct connection_share *from, struct connection_share *to,
                struct connection_limits limits)
{
    if (!share_has_room(to, limits, connections - 1))
        return false;
    if (from)
        from->connections--;
    to->connections++;
    return true;
}

struct origin *origin_new(const char *sandbox, struct connection_share *share)
{
    size_t len = strlen(sandbox);
    struct origin *origin = xcalloc(1, sizeof(*origin) + len + 1);

    origin->references = 1;
    origin->share = share;
    origin->resolver = -1;
    origin->sandbox = (struct slice){memcpy(origin->name, sandbox, len + 1), len};
    return origin;
}

struct origin *origin_new_link(const char *address, struct connection_share *share)
{
    struct origin *origin = origin_new(address, share);

    origin->link = origin->sandbox;
    origin->sandbox = SLICE("");
    return origin;
}

void origin_unref(struct origin *origin)
{
    if (--origin->references)
        return;
    stand_ins_close(origin->stand_ins);
    auto_close(&origin->resolver);
    free(origin);
}

/* Only the thread that accepts raises the totals, so a check and its increment cannot race. */
enum admission origin_admit(struct origin *origin, struct connection_limits limits)
{
    bool sandbox_full = !origin->is_host && origin->connections >= limits.per_sandbox;
    bool all_full = connections >= limits.in_all;

    if (!sandbox_full && !all_full && share_has_room(origin->share, limits, connections)) {
        if (origin->share)
            origin->share->connections++;
        origin->references++;
        origin->connections++;
        connections++;
        return ADMITTED;
    }
    if (origin->turned_away >= TURNED_AWAY_PER_ORIGIN || turned_away >= TURNED_AWAY_IN_ALL)
        return OVERRUN;
    origin->references++;
    origin->turned_away++;
    turned_away++;
    return sandbox_full ? FULL_FOR_SANDBOX : all_full ? FULL_FOR_ALL : FULL_FOR_OPERATOR;
}

void origin_leave(struct origin *origin, struct connection_share *share, enum admission admission)
{
    if (admission == ADMITTED) {
        if (share)
            share->connections--;
        origin->connections--;
        connections--;
    } else {
        origin->turned_away--;
        turned_away--;
    }
    origin_unref(origin);
}

size_t origin_connections_in_all(void)
{
    return connections;
}
