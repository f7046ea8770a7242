#include "cli/audit/fleet.h"

#include "cli/audit/moment.h"
#include "cli/audit/source.h"
#include "cli/base/output.h"
#include "common/base/clock.h"

static void add_heartbeat(struct table *table, const json_t *host)
{
    const char *text = json_text_at(host, "heartbeat");
    bool alive = flag_at(host, "alive");
    uint64_t now = clock_realtime(), then = 0;

    const char *fault = !alive ? "silent" : json_text_at(host, "damage") ? "damaged" : NULL;

    table_cell(table, fault ? STYLE_BAD : STYLE_GOOD, "%s", fault ?: "alive");
    if (!text || moment_parse(text, now, &then) < 0)
        table_cell(table, STYLE_DIM, "never");
    else if (now < then + SECOND)
        table_cell(table, STYLE_PLAIN, "now");
    else
        table_cell(table, STYLE_PLAIN, "%s ago",
                   clock_format_duration((now - then) / SECOND * SECOND).text);
}

/* Unknown until that host's agent has reported. */
static void add_amount(struct table *table, const json_t *list)
{
    if (json_is_array(list))
        table_cell(table, STYLE_PLAIN, "%zu", json_array_size(list));
    else
        table_cell(table, STYLE_DIM, "-");
}

static void add_vault(struct table *table, const json_t *vault)
{
    const char *state = json_string_value(json_object_get(vault, "status") ?: vault);

    table_cell(table,
               !state                ? STYLE_DIM
               : strcmp(state, "ok") ? STYLE_BAD
                                     : STYLE_GOOD,
               "%s", state ?: "-");
}

static void print_table(const json_t *hosts)
{
    AUTO(table_free)
    struct table *table =
        table_new("HOST", "STATE", "HEARTBEAT", "PINS", "SANDBOXES", "VAULT", "LAST ROW", NULL);

    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);

        table_cell(table, STYLE_BOLD, "%s%s", json_text_at(host, "node"),
                   flag_at(host, "self") ? " (this one)" : "");
        add_heartbeat(table, host);
        add_amount(table, json_object_get(host, "pins"));
        add_amount(table, json_object_get(host, "sandboxes"));
        add_vault(table, json_object_get(host, "vault"));
        table_cell(table, STYLE_PLAIN, json_object_get(host, "chain") ? "%lld" : "%.0lld",
                   json_number_at(json_object_get(host, "chain"), "seq"));
    }
    table_print(table, stdout);
}

int fleet_print(struct invocation *call)
{
    AUTO(log_source_close) struct log_source source = LOG_SOURCE_CLOSED;
    AUTO(json_decref) json_t *fleet = NULL;
    int status = log_source_call(&source, &call->layout, "host.list", NULL, &fleet, &call->error);

    if (status < 0)
        return status;
    if (flag_given(call, "json"))
        print_json(fleet);
    else
        print_table(json_object_get(fleet, "hosts"));
    return 0;
}
