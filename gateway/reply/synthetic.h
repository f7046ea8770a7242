/* The reply that a `sandbox` operator gets in place of the provider's. */
#pragma once

#include "common/config/provider.h"
#include "gateway/json/reader.h"

/* Collects the short values at the top of a request's JSON body. Zeroed, it is at the start. */
struct synthetic_probe {
    struct json_reader reader;
    size_t len;
    char fields[1024]; /* As a query has them: "&stream=true&model=m". */
};

void synthetic_probe_feed(struct synthetic_probe *probe, struct slice body);

struct synthetic_request {
    struct slice method;
    struct slice path; /* Normalised, and below the provider's prefix. */
    struct slice query;
    struct slice fields; /* A probe's. */
};

/* Once the body has been read: the provider's first reply that fits, then its APIs', else a generic
 * one. It lives as long as the configuration. Send it as a 200 with `Tower-Synthetic: true`. */
const struct synthetic_reply *synthetic_choose(const struct provider *provider,
                                               const struct synthetic_request *request);
