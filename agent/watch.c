#include "agent/watch.h"

#include <linux/rtnetlink.h>
#include <sys/param.h>

#include "agent/admin_rows.h"
#include "agent/containers/limits.h"
#include "agent/containers/tokens.h"
#include "agent/orders.h"
#include "agent/pins.h"
#include "agent/sandbox/sandbox.h"
#include "agent/state/courier.h"
#include "agent/state/ledger.h"
#include "agent/walls/capture.h"
#include "agent/walls/report.h"
#include "common/base/clock.h"

/* The kernel gives no notice of a detached link or an edited map, so the agent makes rounds. With
 * more pins to visit it makes fewer, but never so few that a repair would take a second. */
#define SHORTEST_PAUSE (200 * MSEC)
#define PAUSE_PER_PIN (3 * MSEC)
#define LONGEST_PAUSE (700 * MSEC)

/* Like drops within this time share a row. */
#define COLLECTION_INTERVAL (400 * MSEC)

void watch_inspect(struct agent *agent, bool renew)
{
    if (programs_keep_pinned(&agent->programs) > 0 && agent->pin_count > 0)
        report_tamper(agent, NULL, LAYER_BPF, "the maps were removed from bpffs", true);

    /* Backwards, since tending a pin may remove it. */
    for (size_t i = agent->pin_count; i-- > 0;)
        agent->pins[i]->life->tend(agent, agent->pins[i], renew);
}

static int on_round(sd_event_source *timer, uint64_t due, void *context)
{
    static uint64_t next_collection;
    struct agent *agent = context;

    watch_inspect(agent, false);
    captures_follow_grants(agent);
    if (due >= next_collection) {
        next_collection = due + COLLECTION_INTERVAL;
        report_all_drops(agent);
    }
    sandboxes_offer_listeners(agent);
    containers_revoke_orphaned_tokens(agent);
    containers_report_limits(agent);
    courier_run(agent);
    orders_fetch(agent);
    admin_rows_deliver(agent);
    if (agent->unsaved)
        ledger_save(agent);

    uint64_t pause = MIN(SHORTEST_PAUSE + agent->pin_count * PAUSE_PER_PIN, LONGEST_PAUSE);
    sd_event_source_set_time(timer, clock_monotonic() + pause);
    return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static int on_interface_news(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct agent *agent = context;

    (void)source, (void)fd, (void)events;
    netlink_drain(agent->interface_news, NULL, NULL);
    for (size_t i = agent->pin_count; i-- > 0;) {
        struct pin *pin = agent->pins[i];

        if (spec_is_on_cgroup(&pin->spec) || pin->state != PIN_WAITING)
            continue;
        pin->retry_at = 0;
        pins_tend(agent, pin, false);
    }
    return 0;
}

int watch_start(struct agent *agent)
{
    int r = netlink_open(NETLINK_ROUTE, RTMGRP_LINK, &agent->interface_news);

    if (r >= 0)
        r = sd_event_add_io(agent->loop, NULL, mnl_socket_get_fd(agent->interface_news), EPOLLIN,
                            on_interface_news, agent);
    if (r >= 0)
        r = sd_event_add_time(agent->loop, NULL, CLOCK_MONOTONIC, 0, 10 * MSEC, on_round, agent);
    return r < 0 ? r : 0;
}
