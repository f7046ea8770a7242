#include "agent/pin/pin.h"

#include "agent/host/netfilter.h"
#include "common/base/memory.h"

struct pin *pin_new(const struct pin_life *life, struct tower_id id, const struct spec *spec)
{
    struct pin *pin = NEW(struct pin);

    pin->life = life;
    pin->id = id;
    pin->spec = *spec;
    pin->cgroup_fd = -1;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        pin->links[hook] = -1;
    return pin;
}

void pin_use_netfilter(struct pin *pin, struct netfilter *netfilter)
{
    pin->netfilter = netfilter;
    if (pin->spec.kind == PIN_CGROUP)
        LIST_INSERT_HEAD(&netfilter->cgroup_pins, pin, sharing);
}

void pin_free(struct pin *pin)
{
    if (pin->netfilter && pin->spec.kind == PIN_CGROUP)
        LIST_REMOVE(pin, sharing);
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        auto_close(&pin->links[hook]);
    auto_close(&pin->cgroup_fd);
    sd_event_source_disable_unref(pin->arrival);
    account_release(&pin->account);
    free(pin);
}

static json_t *broken_walls(const struct pin *pin)
{
    json_t *walls = json_array();

    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        if (pin->broken[layer])
            json_array_append_new(walls, json_string(layer_name(layer)));
    return walls;
}

json_t *pin_to_json(const struct pin *pin)
{
    static const char *const states[] = {
        [PIN_WAITING] = "waiting", [PIN_ENFORCED] = "enforced", [PIN_BROKEN] = "broken"};
    json_t *object = json_pack("{s:s,s:s}", "id", pin->id.text, "state", states[pin->state]);
    json_t *drops = json_object();

    if (pin->spec.kind != PIN_SANDBOX)
        json_object_update_new(object, spec_to_json(&pin->spec));
    if (pin->state == PIN_BROKEN) {
        json_object_set_new(object, "problem", text_to_json(slice_of(pin->problem.message)));
        json_object_set_new(object, "broken_walls", broken_walls(pin));
    }
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        json_object_set_new(drops, layer_name(layer),
                            json_integer((json_int_t)pin->account.tallies[layer].reported));
    json_object_set_new(object, "drops", drops);
    return object;
}
