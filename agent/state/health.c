#include "agent/state/health.h"

#include "common/base/clock.h"

#define CHECK_INTERVAL (3 * SECOND / 2)

void health_init(struct health *health, sd_event *loop, const struct layout *layout)
{
    *health = (struct health){
        {{health, SERVICE_GATEWAY}, {health, SERVICE_VAULTD}, {health, SERVICE_SANDBOX}}};
    for (size_t i = 0; i < ARRAY_LEN(health->services); i++)
        peer_init(&health->services[i].peer, loop, layout->socket_of[health->services[i].service]);
}

void health_release(struct health *health)
{
    for (size_t i = 0; i < ARRAY_LEN(health->services); i++)
        peer_close(&health->services[i].peer, -ECANCELED);
    json_decref(health->vault);
}

static void note(struct checked_service *checked, const char *state, json_t *answer)
{
    struct health *health = checked->health;

    health->has_news |= !checked->state || strcmp(checked->state, state) != 0;
    checked->state = state;
    if (checked->service != SERVICE_VAULTD)
        return;
    health->has_news |= !slice_equal(slice_of(json_text_at(answer, "status")),
                                     slice_of(json_text_at(health->vault, "status")));
    json_decref(health->vault);
    health->vault = json_incref(answer);
}

static void on_answer(const struct peer_answer *answer, void *context)
{
    struct checked_service *checked = context;
    int status = answer->status;

    checked->awaited = false;
    if (status == 0 || status == -EREMOTEIO)
        note(checked, "running", answer->result);
    else
        note(checked, status == -ETIMEDOUT || status == -EAGAIN ? "unresponsive" : "stopped", NULL);
}

void health_check(struct health *health)
{
    uint64_t now = clock_monotonic();

    for (size_t i = 0; i < ARRAY_LEN(health->services); i++) {
        struct checked_service *checked = &health->services[i];
        bool is_stopped = !checked->state || strcmp(checked->state, "stopped") == 0;

        /* One that is stopped costs nothing to ask, and is often about to start. */
        if (now - checked->asked_at < CHECK_INTERVAL && (checked->awaited || !is_stopped))
            continue;
        if (checked->awaited) {
            note(checked, "unresponsive", NULL);
            continue;
        }

        int r = peer_call(&checked->peer, checked->service == SERVICE_VAULTD ? "health" : "status",
                          json_object(), NULL, on_answer, checked);
        checked->asked_at = now;
        checked->awaited = true;
        if (r < 0)
            on_answer(&(struct peer_answer){r}, checked);
    }
}

json_t *health_to_json(const struct health *health)
{
    AUTO(json_decref) json_t *states = json_pack("{s:s}", service_name(SERVICE_AGENT), "running");

    for (size_t i = 0; i < ARRAY_LEN(health->services); i++) {
        const struct checked_service *checked = &health->services[i];

        if (!checked->state)
            return NULL;
        json_object_set_new(states, service_name(checked->service), json_string(checked->state));
    }
    return json_pack("{s:O,s:o}", "services", states, "vault",
                     json_incref(health->vault) ?: json_pack("{s:s}", "status", "down"));
}
