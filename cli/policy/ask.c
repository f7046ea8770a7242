#include "cli/policy/ask.h"

#include "cli/base/admin.h"
#include "common/ipc/rpc.h"

int ask_governor(struct invocation *call, const char *method, json_t *params, json_t **result)
{
    if (!params)
        return usage_error(call, "an argument is not UTF-8 text.");

    int r = rpc_call_once(&call->layout, SERVICE_GOVERNOR, method, params, result, &call->error);
    if (r < 0 && strcmp(call->error.code, "bad_params") == 0)
        return usage_error(call, "%s", call->error.message);
    return r;
}

int tell_governor(struct invocation *call, const char *method, json_t *params, json_t **result)
{
    json_object_set_new(params, "actor", json_string(admin_actor()));
    return ask_governor(call, method, params, result);
}

int flag_lifetime(struct invocation *call, const char *name, json_t **seconds)
{
    const char *text = flag_value(call, name);
    uint64_t usec = 0;

    if (text && strcmp(text, "never") != 0 && flag_duration(call, name, &usec) < 0)
        return -EINVAL;

    uint64_t whole = (usec + SECOND - 1) / SECOND;
    *seconds = text ? json_integer((json_int_t)whole) : NULL;
    return 0;
}

struct address_text endpoint_at(const json_t *object)
{
    return host_port_format(text_at(object, "host"), json_number_at(object, "port"));
}

struct time_text time_at(const json_t *object, const char *key)
{
    const char *time = text_at(object, key);
    struct time_text shown = {"never"};

    if (*time)
        snprintf(shown.text, sizeof(shown.text), "%.*sZ", (int)strlen("2026-01-31T12:00:00"), time);
    return shown;
}

bool print_unless_table(const struct invocation *call, const json_t *rows, const char *note)
{
    if (flag_given(call, "json"))
        print_json(rows);
    else if (json_array_size(rows) == 0)
        puts(note);
    else
        return false;
    return true;
}
