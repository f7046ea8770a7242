/* Finds out what a provider call wants and what it can cost: from its head, and from its body as
 * that streams by. It does no I/O and decides nothing.
 *
 *   body -> decoder -> a model call, MCP messages, a git push, or a form -> findings */
#pragma once

#include "common/wire/frame.h"
#include "gateway/http/head.h"
#include "gateway/reading/findings.h"

/* What the rules of any profile ask of a provider's requests. */
struct reading_needs {
    bool forms;  /* Some rule lists methods. */
    bool pushes; /* Some rule is for git. */
    bool holds;  /* A person may have to approve because of what a body wants. */
};

/* Zeroed, it has found nothing. It must not move once it has begun. */
struct reading {
    struct findings findings;
    const struct api *api;
    enum call_cost cost;
    struct slice batch;    /* Its id, if the path has one. */
    bool is_json;          /* The body is read as that, whatever its head says. */
    bool has_large_window; /* Its decoder may take 8 MiB. */
    bool has_more;         /* reading_feed() stopped early: call it again, even with nothing. */

    struct body_reader *reader; /* NULL if the body is not read. */
    struct decoder *decoder;
};

/* Looks at the head. `asked` must outlast it. */
void reading_begin(struct reading *reading, const struct provider *provider,
                   struct reading_needs needs, const struct http_head *head,
                   const struct frame_request *asked);

/* For one message on the WebSocket that a call to `api` opened. */
void reading_begin_message(struct reading *reading, const struct provider *provider,
                           const struct api *api);

/* Takes bytes off `input`: all of them, unless it sets `has_more`. */
void reading_feed(struct reading *reading, struct slice *input);

/* Sets `complete`. Calling it again does nothing. */
void reading_end(struct reading *reading);

/* What a call may cost, in tokens. */
struct forecast {
    enum call_cost cost;
    uint64_t likely_input, most_input, most_output;
    bool may_loop; /* The provider may run the model again, on what a tool has brought. */
};

struct forecast reading_forecast(const struct reading *reading);

/* What to reserve for it. */
uint64_t forecast_bound(const struct forecast *forecast);

/* Fills in what the governor is told. It points into the findings. */
void reading_describe(const struct reading *reading, struct frame_request *asked);

/* The first leaves the findings. */
void reading_release_reader(struct reading *reading);
void reading_release(struct reading *reading);
