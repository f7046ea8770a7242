#include "agent/state/agent.h"

#include "common/base/memory.h"

struct pin *agent_find(const struct agent *agent, const char *id)
{
    for (size_t i = 0; i < agent->pin_count; i++)
        if (strcmp(agent->pins[i]->id.text, id) == 0)
            return agent->pins[i];
    return NULL;
}

int agent_add(struct agent *agent, struct pin *pin, struct error *error)
{
    if (agent->pin_count >= TOWER_MAX_PINS)
        return error_set_code(error, ENOSPC, "too_many",
                              "an instance holds at most %d pins and sandboxes. Pin a parent "
                              "cgroup in place of its children, or end some sandboxes.",
                              TOWER_MAX_PINS);
    *ARRAY_PUSH(agent->pins, agent->pin_count) = pin;
    agent_note_change(agent);
    return 0;
}

void agent_remove(struct agent *agent, const struct pin *pin)
{
    size_t kept = 0;

    for (size_t i = 0; i < agent->pin_count; i++)
        if (agent->pins[i] != pin)
            agent->pins[kept++] = agent->pins[i];
    agent->pin_count = kept;
    agent_note_change(agent);
}

json_t *agent_status(const struct agent *agent)
{
    json_t *pins = json_array(), *sandboxes = json_array();

    for (size_t i = 0; i < agent->pin_count; i++) {
        const struct pin *pin = agent->pins[i];

        json_array_append_new(pin->sandbox ? sandboxes : pins, pin->life->to_json(pin));
    }
    return json_pack("{s:o,s:o}", "pins", pins, "sandboxes", sandboxes);
}

void agent_note_change(struct agent *agent)
{
    agent->unsaved = true;
    agent->courier.next_report = 0;
}
