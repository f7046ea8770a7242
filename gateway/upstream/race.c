#include "gateway/upstream/race.h"

#include "gateway/io/tcp.h"

#define HEAD_START (250 * MSEC)
#define PATIENCE (2 * SECOND) /* Before an attempt is dropped to make room for another. */

void race_init(struct race *race, const struct address_list *addresses, struct task *owner)
{
    *race = (struct race){.addresses = addresses, .timer.task = owner, .failure = -EHOSTUNREACH};
    for (size_t i = 0; i < RACE_LANES; i++)
        race->lanes[i] = WATCH_CLOSED;
}

static size_t running(const struct race *race)
{
    size_t count = 0;

    for (size_t i = 0; i < RACE_LANES; i++)
        count += race->lanes[i].fd >= 0;
    return count;
}

static size_t choose_lane(const struct race *race)
{
    size_t oldest = 0;

    for (size_t i = 0; i < RACE_LANES; i++) {
        if (race->lanes[i].fd < 0)
            return i;
        if (race->lane_address[i] < race->lane_address[oldest])
            oldest = i;
    }
    return oldest;
}

static void note_failure(struct race *race, int failure)
{
    /* A family that has no route says little about why the other one failed. */
    if (race->failure == -EHOSTUNREACH || (failure != -ENETUNREACH && failure != -EADDRNOTAVAIL))
        race->failure = failure;
}

static bool start_next(struct race *race)
{
    size_t lane = choose_lane(race);
    int fd = tcp_connect(&race->addresses->at[race->started++]);

    if (fd < 0) {
        note_failure(race, fd);
        return false;
    }
    watch_close(&race->lanes[lane]);
    race->lane_address[lane] = race->started - 1;

    int status = watch_edges(&race->lanes[lane], fd, race->timer.task);

    if (status < 0) {
        note_failure(race, status);
        watch_close(&race->lanes[lane]);
        return false;
    }
    timer_start(&race->timer, running(race) < RACE_LANES ? HEAD_START : PATIENCE);
    return true;
}

int race_advance(struct race *race, struct watch *watch, union socket_address *peer)
{
    bool due = !running(race) || timer_expired(&race->timer);

    for (size_t i = 0; i < RACE_LANES; i++) {
        struct watch *lane = &race->lanes[i];

        if (lane->broken) {
            note_failure(race, tcp_failure(lane->fd));
            watch_close(lane);
            due = true;
        } else if (lane->writable) {
            *peer = race->addresses->at[race->lane_address[i]];
            return watch_move(watch, lane);
        }
    }
    while (due && race->started < race->addresses->count)
        due = !start_next(race);
    return running(race) ? -EAGAIN : race->failure;
}

void race_release(struct race *race)
{
    for (size_t i = 0; i < RACE_LANES; i++)
        watch_close(&race->lanes[i]);
    timer_release(&race->timer);
}
