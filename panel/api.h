/* The JSON API: each route is one call to the governor, with only the listed fields. */
#pragma once

#include "panel/governor.h"

struct panel_api {
    struct governor_contact governor;
    const char *actor; /* Who the audit log says made a change. */
};

struct api_route;

/* `name` is what follows "/api/". NULL if there is none. */
const struct api_route *api_route(const char *name);

/* POST, with a JSON body; otherwise GET, with a query. */
bool route_changes(const struct api_route *route);

/* Gives the HTTP status, and the body in `reply`. Numbers in `fields` may be spelled as strings. */
unsigned api_call(const struct panel_api *api, const struct api_route *route, json_t *fields,
                  json_t **reply);

json_t *api_error(const char *code, const char *message);
