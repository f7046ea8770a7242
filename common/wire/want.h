/* A want is something that a request asks for beyond its method and path, and that rules can name.
 * The gateway finds them, mostly in the body, and the governor judges them. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/hashmap.h"

#define WANT_NAME_MAX 300

/* The numbers travel in frames: add at the end. */
enum want_kind {
    WANT_NOTHING,
    WANT_MODEL,
    WANT_SERVER_TOOL,
    WANT_FETCH, /* "HOST:PORT" of a URL for the provider to fetch; empty if it has none. */
    WANT_TOOL,
    WANT_MCP_METHOD,
    WANT_BRANCH,   /* A ref that a push sets, by its full name. */
    WANT_DELETION, /* One that it deletes. */
    WANT_METHOD,   /* That an override in the query or a form names. */
    WANT_KINDS,
};

struct want {
    enum want_kind kind;
    struct slice name;
};

/* Its field in a row, and its parameter of `policy.explain`. */
const char *want_field(enum want_kind kind);

/* Zeroed, it is empty. */
struct want_list {
    struct buffer packed;
    struct hashmap listed;
    uint16_t counts[WANT_KINDS];
    const char *excess; /* Static text, once a want did not fit. The request must be refused. */
};

/* Lists each want once. */
void want_list_add(struct want_list *list, enum want_kind kind, struct slice name);
void want_list_release(struct want_list *list);

static inline void auto_want_list_release(struct want_list *list)
{
    want_list_release(list);
}

/* Takes the next one off what a list has packed. False at the end, or if it is damaged. */
bool want_next(struct slice *packed, struct want *want);

/* The first of that kind; of kind WANT_NOTHING if there is none. */
struct want want_first(struct slice packed, enum want_kind kind);
