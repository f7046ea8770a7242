/* A provider's `api`: what Tower knows of its calls, as data. presets/apis/ has the built-in ones,
 * and docs/apis.md describes the keys. */
#pragma once

#include "common/config/canned.h"
#include "common/config/place.h"

enum request_role {
    REQUEST_MODEL = PLACE_OWN_ROLES,
    REQUEST_URL,
    REQUEST_URL_OR_BASE64,
    REQUEST_TOOL,       /* The value is a tool's name. */
    REQUEST_TOOL_KEY,   /* The key is. */
    REQUEST_NAMED_TOOL, /* The place's `name` is. */
    REQUEST_DISARMS,    /* Makes the tool `name` harmless, in the same object. */
    REQUEST_BATCH_FILE, /* The form's file is a list of requests. */
    REQUEST_MAX_OUTPUT,
    REQUEST_CHOICES,
    REQUEST_UNSEEN, /* The call has input that its size does not show. */
    REQUEST_NOT_TEXT,
    REQUEST_TURN,  /* A WebSocket message that starts a call. */
    REQUEST_SOUND, /* One after which the provider may start a call by itself. */
};

enum reply_role {
    /* Figures. Each stands at the largest that any of its places has given. */
    REPLY_INPUT = PLACE_OWN_ROLES,
    REPLY_MORE_INPUT,
    REPLY_CACHE_READS,
    REPLY_CACHED_INPUT, /* The part of the input that was read from the cache. */
    REPLY_OUTPUT,
    REPLY_MORE_OUTPUT,
    REPLY_FIGURES_END,

    REPLY_TEXT = REPLY_FIGURES_END,
    REPLY_WHOLE_TEXT, /* What a stream may repeat at its end. */
    REPLY_ID,
    REPLY_DEFERRED, /* The call goes on after the reply. A later one will have its figures. */
    REPLY_TURN_END,
    REPLY_ERROR,
    REPLY_LINK,
    REPLY_SECRET,
};

static inline bool reply_role_is_figure(int role)
{
    return role >= REPLY_INPUT && role < REPLY_FIGURES_END;
}

#define FIGURE_PLACES_MAX 32 /* They are the first in their table. */

enum call_cost {
    COST_NONE,
    COST_UPLOAD,   /* None, and its body is a file as it is, which is not read. */
    COST_REPORTED, /* What the reply reports, if anything. */
    COST_INPUT,    /* Likewise, or else an estimate. */
    COST_TOKENS,   /* Likewise, and it has output too. */
    COST_BATCH,    /* The sum over the reply, once for the batch. */
};

struct api_call {
    struct string_list methods, paths; /* No methods: any. Paths are in lower case. */
    enum call_cost cost;
};

struct api_calls {
    struct api_call *items;
    size_t count;
};

struct api {
    struct api_calls calls, guarded;
    struct string_list client_tools, harmless_tools, stored_urls;
    struct string_list model_after, model_parameters;
    const char *online_suffix;
    uint64_t most_input, most_output;
    const struct place_table *request; /* NULL if its requests are not read. */
    const struct place_table *reply;
    bool edits_replies;
    struct synthetic_list synthetic;
};

/* A call belongs to the first API that lists it, or else to the first. */
struct api_list {
    const struct api **items;
    size_t count;
};

int read_apis(struct reader *reader, yaml_node_t *node, void *target); /* struct api_list */
int read_api_calls(struct reader *reader, yaml_node_t *node, void *target);

/* For a provider that names none: the figures of the common APIs, and nothing of requests. */
int api_list_default(struct reader *reader, struct api_list *list);

/* `path` is in lower case, with no slash at its end. */
const struct api_call *api_calls_find(const struct api_calls *calls, struct slice method,
                                      struct slice path);

/* Without the date that ends it, as in web_fetch_20250910. */
struct slice server_tool_family(struct slice name);
