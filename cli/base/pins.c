#include "cli/base/pins.h"

#include "cli/base/output.h"
#include "common/state/pin_file.h"

json_t *pins_stored(const struct layout *layout)
{
    struct error ignored; /* The agent reports it when it starts. */
    json_t *pins, *pin;
    size_t index;

    if (pin_file_read(layout, &pins, &ignored) < 0)
        return json_array();
    json_array_foreach(pins, index, pin) {
        json_object_set_new(pin, "state", json_string("unwatched"));
    }
    return pins;
}

static void add_state_and_drops(struct table *table, const json_t *pin)
{
    const char *state = text_at(pin, "state");
    enum style style = strcmp(state, "enforced") == 0 ? STYLE_GOOD : STYLE_WARN;
    json_int_t bpf, nft;

    table_cell(table, json_text_at(pin, "problem") ? STYLE_BAD : style, "%s", state);
    if (json_unpack((json_t *)pin, "{s:{s:I,s:I}}", "drops", "bpf", &bpf, "nft", &nft) == 0)
        table_cell(table, STYLE_PLAIN, "%lld", bpf + nft);
    else
        table_cell(table, STYLE_DIM, "-");
}

static void print_table(struct table *table, const json_t *pins)
{
    if (json_array_size(pins) == 0)
        return;
    putchar('\n');
    table_print(table, stdout);
    for (size_t i = 0; i < json_array_size(pins); i++) {
        AUTO(buffer_release) struct buffer name = {0};
        const json_t *pin = json_array_get(pins, i);

        text_escape(&name, slice_of(pin_target(pin)));
        if (json_text_at(pin, "problem"))
            printf("%s: %s\n", buffer_string(&name), json_text_at(pin, "problem"));
    }
}

void pins_print(json_t *pins, json_t *sandboxes)
{
    AUTO(table_free) struct table *pin_table = table_new("PIN", "STATE", "DROPS", "ALLOWS", NULL);
    AUTO(table_free)
    struct table *sandbox_table = table_new("SANDBOX", "STATE", "DROPS", "OPERATOR", "PID", NULL);
    json_t *each;
    size_t index;

    json_array_foreach(pins, index, each) {
        AUTO(buffer_release) struct buffer allowed = {0};

        pin_describe_allowed(&allowed, each);
        table_cell(pin_table, STYLE_PLAIN, "%s", pin_target(each));
        add_state_and_drops(pin_table, each);
        table_cell(pin_table, STYLE_PLAIN, "%s", buffer_string(&allowed));
    }
    json_array_foreach(sandboxes, index, each) {
        table_cell(sandbox_table, STYLE_PLAIN, "%s", json_text_at(each, "sandbox"));
        add_state_and_drops(sandbox_table, each);
        table_cell(sandbox_table, STYLE_PLAIN, "%s", json_text_at(each, "operator"));
        table_cell(sandbox_table, STYLE_PLAIN, "%lld", json_number_at(each, "pid"));
    }
    print_table(pin_table, pins);
    print_table(sandbox_table, sandboxes);
}
