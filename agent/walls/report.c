#include "agent/walls/report.h"

#include "agent/bpf/wall.h"
#include "agent/drops/drop.h"
#include "agent/nft/wall.h"
#include "agent/pin/sandbox.h"
#include "common/base/clock.h"
#include "common/base/log.h"

static json_t *row_new(const char *event, const struct pin *pin, json_t *fields)
{
    json_t *row = json_pack("{s:s}", "event", event);

    json_object_update_new(row, fields);
    if (!pin)
        return row;
    json_object_set_new(row, "pin", json_string(pin->id.text));
    json_object_set_new(row, spec_is_on_cgroup(&pin->spec) ? "cgroup" : "interface",
                        text_to_json(slice_of(pin->spec.target)));
    if (pin->sandbox) {
        json_object_set_new(row, "sandbox", json_string(pin->id.text));
        json_object_set_new(row, "operator", json_string(pin->sandbox->operator_name));
    }
    return row;
}

static void publish(struct agent *agent, json_t *row)
{
    journal_write(&agent->journal, row);
    json_object_set_new(row, "time", json_integer((json_int_t)clock_realtime()));
    outbox_add(&agent->outbox, row);
    agent->unsaved = true;
}

void report_tamper(struct agent *agent, const struct pin *pin, enum layer layer, const char *change,
                   bool repaired)
{
    AUTO(buffer_release) struct buffer line = {0};
    json_t *row = row_new("kernel.tamper", pin,
                          json_pack("{s:s,s:o,s:b}", "layer", layer_name(layer), "change",
                                    text_to_json(slice_of(change)), "repaired", repaired));

    journal_describe(&line, row);
    log_warning("%s", buffer_string(&line));
    publish(agent, row);
}

struct settlement {
    struct agent *agent;
    struct pin *pin;
};

static void report_drop(const struct drop *drop, void *context)
{
    const struct settlement *settlement = context;

    if (settlement->pin->sandbox)
        drop_summarise(settlement->pin->sandbox->drops, drop);
    publish(settlement->agent, row_new("kernel.drop", settlement->pin, drop_to_json(drop)));
}

static void take_described(const struct tower_drop *what, uint64_t count, void *agent)
{
    struct drop drop = {LAYER_BPF, *what, .has_uid = what->pid != 0, .count = count};

    drop.what.pin.text[sizeof(what->pin) - 1] = '\0';
    drop.what.epoch = 0;

    struct pin *pin = agent_find(agent, drop.what.pin.text);
    if (pin)
        account_describe(&pin->account, &drop);
}

static void take_logged(const struct logged_packet *packet, void *agent)
{
    struct pin *pin = agent_find(agent, packet->pin.text);

    if (pin) {
        struct drop drop = drop_from_packet(packet, pin->spec.kind == PIN_BRIDGE);

        account_describe(&pin->account, &drop);
    }
}

/* Gives whether BPF has dropped anything since the last time. */
static bool read_counters(struct agent *agent, struct pin *pin)
{
    struct drop_tally *tallies = pin->account.tallies;
    uint64_t before = tallies[LAYER_BPF].counter, counter;
    bool has_table = pin->netfilter && pin->raised.table_digest;

    if (has_table && nft_wall_count(pin, COUNTER_DROPS, &counter) == 0)
        tally_read(&tallies[LAYER_NFT], counter);
    if (bpf_wall_count(&agent->programs, pin, &counter) == 0)
        tally_read(&tallies[LAYER_BPF], counter);
    return tallies[LAYER_BPF].counter != before;
}

static void report_drops(struct agent *agent, struct pin **pins, size_t count, bool last)
{
    bool bpf_dropped = false;

    for (size_t i = 0; i < count; i++)
        bpf_dropped |= read_counters(agent, pins[i]);
    if (bpf_dropped)
        bpf_take_drops(&agent->programs, take_described, agent);
    netfilter_take_log(&agent->netfilter, take_logged, agent);

    for (size_t i = 0; i < count; i++) {
        if (pins[i]->netfilter && pins[i]->netfilter != &agent->netfilter)
            netfilter_take_log(pins[i]->netfilter, take_logged, agent);
        account_settle(&pins[i]->account, clock_monotonic(), last, report_drop,
                       &(struct settlement){agent, pins[i]});
    }
}

void report_all_drops(struct agent *agent)
{
    report_drops(agent, agent->pins, agent->pin_count, false);
}

void report_last_drops(struct agent *agent, struct pin *pin)
{
    report_drops(agent, &pin, 1, true);
}
