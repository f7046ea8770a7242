#include "gateway/shared/origin.h"

#include <sys/resource.h>

#include "common/memory.h"

#define TURNED_AWAY_PER_ORIGIN 32
#define TURNED_AWAY_IN_ALL 128

/* For listeners, links, pipes, idle upstream connections and those being turned away. */
#define DESCRIPTORS_RESERVED ((size_t)1024)

static atomic_size_t connections, turned_away;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct connection_limits connection_limits_of(const struct gateway_config *config)
{
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);

    /* Each client takes two: its own, and one upstream. */
    size_t reserved = smaller(DESCRIPTORS_RESERVED, descriptors.rlim_cur / 4);
    size_t carried = (descriptors.rlim_cur - reserved) / 2;

    return (struct connection_limits){smaller(config->max_connections, carried),
                                      smaller(config->max_connections_per_sandbox, carried / 2)};
}

struct origin *origin_new(const char *sandbox)
{
    size_t len = strlen(sandbox);
    struct origin *origin = xcalloc(1, sizeof(*origin) + len + 1);

    origin->references = 1;
    origin->sandbox = (struct slice){memcpy(origin->name, sandbox, len + 1), len};
    return origin;
}

void origin_unref(struct origin *origin)
{
    if (--origin->references == 0)
        free(origin);
}

/* Only the thread that accepts raises a count, so a check and its increment cannot race. */
enum admission origin_admit(struct origin *origin, struct connection_limits limits)
{
    bool sandbox_full = !origin->is_host && origin->connections >= limits.per_sandbox;

    if (!sandbox_full && connections < limits.in_all) {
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
    return sandbox_full ? FULL_FOR_SANDBOX : FULL_FOR_ALL;
}

void origin_leave(struct origin *origin, enum admission admission)
{
    if (admission == ADMITTED) {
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
