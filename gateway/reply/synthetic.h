/* The reply that a `sandbox` operator gets in place of the provider's. */
#pragma once

#include "common/config/provider.h"
#include "gateway/reply/json_scan.h"

/* Watches a request's body for `"stream": true`. Zeroed, it is at the start; it owns nothing. */
struct synthetic_probe {
    struct json_scanner scanner;
    bool wants_stream;
};

void synthetic_probe_feed(struct synthetic_probe *probe, struct slice body);

struct synthetic_request {
    struct slice method;
    struct slice path; /* Normalised, and below the provider's prefix. */
    struct slice query;
    bool wants_stream;
};

/* Once the body has been read: the provider's first reply that fits, else a generic one. It lives
 * as long as the configuration. Send it as a 200 with `Tower-Synthetic: true`. */
const struct synthetic_reply *synthetic_choose(const struct provider *provider,
                                               const struct synthetic_request *request);
