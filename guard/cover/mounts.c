#include "guard/cover/mounts.h"

#include <poll.h>
#include <stdio.h>

#include "common/base/memory.h"
#include "common/ipc/packet.h"

static struct mount_order *gathered;
static size_t gathered_count;
static bool started;
static bool (*serve_view)(void);

void mounts_init(bool (*serve)(void))
{
    serve_view = serve;
}

static struct mount_order order_of(enum mount_order_kind kind, const char *path)
{
    struct mount_order order = {.kind = kind};

    snprintf(order.path, sizeof(order.path), "%s", path);
    return order;
}

static int send_order(const struct mount_order *order)
{
    return packet_send(GUARD_FD_MOUNTS, order, sizeof(*order), NULL);
}

/* Gives the descriptor that came with the answer, if one did. */
static int read_answer(void)
{
    struct fd_list fds = {0};
    int answer;
    int status = packet_receive(GUARD_FD_MOUNTS, &answer, sizeof(answer), &fds);

    return status < 0 ? status : fds.count ? fds.fds[0] : answer;
}

/* The mounter looks into the view while it obeys. */
static int give(const struct mount_order *order)
{
    struct pollfd waits[] = {{GUARD_FD_MOUNTS, POLLIN}, {GUARD_FD_FUSE, POLLIN}};
    int status = send_order(order);

    while (status == 0 && !waits[0].revents)
        if (poll(waits, ARRAY_LEN(waits), -1) > 0 && waits[1].revents && !serve_view())
            waits[1].fd = -1;
    return status ?: read_answer();
}

void mounts_order(enum mount_order_kind kind, const char *path, const char *node,
                  const char *spared)
{
    struct mount_order order = order_of(kind, path);

    snprintf(order.node, sizeof(order.node), "%s", node ?: "");
    snprintf(order.spared, sizeof(order.spared), "%s", spared ?: "");
    /* Later on, one fails if its path has changed again, which brings a new order. */
    if (started)
        give(&order);
    else
        *ARRAY_PUSH(gathered, gathered_count) = order;
}

int mounts_await(bool (*meanwhile)(void), struct error *error)
{
    struct pollfd answer = {GUARD_FD_MOUNTS, POLLIN};
    int status = send_order(&(struct mount_order){.kind = MOUNT_WAIT});

    for (bool busy = true; status == 0 && poll(&answer, 1, busy ? 0 : -1) <= 0;)
        busy = meanwhile();
    status = status ?: read_answer();
    return status < 0 ? error_set(error, -status, "the sandbox was not built: %m") : 0;
}

int mounts_open(const char *path)
{
    struct mount_order order = order_of(MOUNT_OPEN, path);

    return give(&order);
}

static int outer_first(const void *a, const void *b)
{
    const struct mount_order *first = a, *second = b;

    return strcmp(first->path, second->path) ?: (int)second->kind - (int)first->kind;
}

int mounts_start(struct error *error)
{
    *ARRAY_PUSH(gathered, gathered_count) = (struct mount_order){.kind = MOUNT_START};
    qsort(gathered, gathered_count - 1, sizeof(*gathered), outer_first);
    for (size_t i = 0; i < gathered_count; i++) {
        int status = give(&gathered[i]);

        if (status < 0 && status != -ENOENT)
            return error_set(error, -status, "cannot guard %s: %m", gathered[i].path);
    }
    free(TAKE_PTR(gathered));
    started = true;
    return 0;
}

bool mounts_have_started(void)
{
    return started;
}
