#include "agent/orders.h"

#include "agent/sandbox/life.h"
#include "common/base/clock.h"

#define FETCH_INTERVAL SECOND
#define STOP_PATIENCE (8 * SECOND)

/* The sandbox service gives a run's processes time to end. Without it they are killed. */
static void stop(struct agent *agent, struct pin *pin, json_t *order)
{
    struct peer *service = &agent->orders.sandbox_service;
    struct sandbox *sandbox = pin->sandbox;
    uint64_t now = clock_monotonic();

    if (!sandbox->stop_passed_at) {
        if (peer_is_connected(service)) /* It takes one call a connection. */
            return;
        sandbox->stop_passed_at = now;
        if (peer_call(service, "run.stop", json_incref(order), NULL, NULL, NULL) == 0)
            return;
    } else if (now - sandbox->stop_passed_at < STOP_PATIENCE) {
        return;
    }
    sandbox_end(pin);
}

static void on_orders(const struct peer_answer *answer, void *context)
{
    struct agent *agent = context;
    json_t *order;
    size_t i;

    agent->orders.awaited = false;
    json_array_foreach(json_object_get(answer->result, "stop"), i, order) {
        struct pin *pin = agent_find(agent, json_text_at(order, "run") ?: "");

        if (pin && pin->sandbox && !pin->sandbox->ending)
            stop(agent, pin, order);
    }
}

static bool has_sandboxes(const struct agent *agent)
{
    for (size_t i = 0; i < agent->pin_count; i++)
        if (agent->pins[i]->sandbox)
            return true;
    return false;
}

void orders_fetch(struct agent *agent)
{
    uint64_t now = clock_monotonic();

    if (agent->orders.awaited || now < agent->orders.next_fetch || !has_sandboxes(agent))
        return;
    agent->orders.next_fetch = now + FETCH_INTERVAL;
    agent->orders.awaited =
        peer_call(&agent->governor, "host.orders", json_object(), NULL, on_orders, agent) == 0;
}
