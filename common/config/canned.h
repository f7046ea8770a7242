/* A provider's `synthetic`: the canned replies that `sandbox` operators get. */
#pragma once

#include "common/config/reader.h"

struct synthetic_reply {
    /* The requests that it fits. What is not set fits any. */
    const char *method, *query;
    struct string_list path_ends;
    const char *field; /* NAME=VALUE, at the top of the JSON body. */
    bool stream;       /* The body says "stream": true. */

    const char *content_type;
    struct slice body;
};

/* The first that fits is sent. */
struct synthetic_list {
    struct synthetic_reply *items;
    size_t count;
};

/* Puts the replies in front of those that the list has. */
int read_synthetic(struct reader *reader, yaml_node_t *node, void *target);
