#include "panel/api.h"

#include <microhttpd.h>

#define MAX_FIELDS 8

struct api_route {
    const char *name, *method;
    bool changes;
    const char *texts[MAX_FIELDS], *numbers[MAX_FIELDS]; /* The fields that it passes on. */
};

static const struct api_route routes[] = {
    {"status", "status"},
    {"hosts", "host.list"},
    {"chain", "audit.verify", .texts = {"cursor"}},
    {"activity", "audit.query", .texts = {"event", "verdict", "operator", "host", "sandbox"},
     .numbers = {"since", "last"}},
    {"history", "audit.history",
     .texts = {"event", "verdict", "concerning", "sandbox", "search", "before"},
     .numbers = {"since", "until", "limit"}},
    {"runs", "run.list", .texts = {"scope"}},
    {"run", "run.show", .texts = {"sandbox"}},
    {"counts", "audit.counts", .numbers = {"since", "step"}},
    {"refusals", "audit.refusals", .texts = {"search"}, .numbers = {"since"}},
    {"grants", "grant.list"},
    {"approvals", "approval.list"},
    {"usage", "usage.list"},
    {"allow", "grant.create", true, {"operator", "host"}, {"port", "ttl_seconds"}},
    {"disallow", "grant.revoke", true, {"id"}},
    {"approve", "approval.approve", true, {"id"}, {"ttl_seconds"}},
    {"deny", "approval.deny", true, {"id"}},
    {"stop", "run.stop", true, {"sandbox"}},
    {"revoke", "token.revoke", true, {"operator"}},
};

const struct api_route *api_route(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(routes); i++)
        if (strcmp(routes[i].name, name) == 0)
            return &routes[i];
    return NULL;
}

bool route_changes(const struct api_route *route)
{
    return route->changes;
}

json_t *api_error(const char *code, const char *message)
{
    return json_pack("{s:{s:o, s:o}}", "error", "code", text_to_json(slice_of(code)), "message",
                     text_to_json(slice_of(message)));
}

static bool is_listed(const char *const *names, const char *name)
{
    for (; *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

/* NULL if the route does not take the field, or not with that value. */
static json_t *checked_field(const struct api_route *route, const char *name, json_t *value)
{
    uint64_t number;

    if (is_listed(route->texts, name))
        return json_is_string(value) ? json_incref(value) : NULL;
    if (!is_listed(route->numbers, name))
        return NULL;
    if (json_is_integer(value))
        return json_incref(value);
    if (text_parse_uint(slice_of(json_string_value(value)), INT64_MAX, &number) < 0)
        return NULL;
    return json_integer((json_int_t)number);
}

static int check_fields(const struct api_route *route, json_t *fields, json_t *params,
                        struct error *error)
{
    const char *name;
    json_t *value;

    if (!json_is_object(fields))
        return error_set_code(error, EINVAL, "bad_params", "The body must be a JSON object.");
    json_object_foreach(fields, name, value)
        if (json_object_set_new(params, name, checked_field(route, name, value)) < 0)
            return error_set_code(error, EINVAL, "bad_params",
                                  "The field \"%.40s\" is unknown, or of the wrong type.", name);
    return 0;
}

/* Whatever else the governor refuses is the caller's mistake. */
static unsigned http_status_of(const struct error *error)
{
    static const char *const outages[] = {"", "unavailable", "store_unavailable", "not_logged",
                                          NULL};

    if (is_listed(outages, error->code))
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    if (strcmp(error->code, "conflict") == 0)
        return MHD_HTTP_CONFLICT;
    return strcmp(error->code, "not_found") == 0 ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST;
}

unsigned api_call(const struct panel_api *api, const struct api_route *route, json_t *fields,
                  json_t **reply)
{
    AUTO(json_decref) json_t *params = json_object();
    struct error error;
    int status = check_fields(route, fields, params, &error);

    if (route->changes)
        json_object_set_new(params, "actor", text_to_json(slice_of(api->actor)));
    if (status == 0)
        status = governor_call(&api->governor, route->method, TAKE_PTR(params), reply, &error);
    if (status == 0)
        return MHD_HTTP_OK;

    *reply = api_error(*error.code ? error.code : "unavailable", error.message);
    return http_status_of(&error);
}
