/* The self-test's stand-in for an agent: this program again, inside `tower run`. It takes one
 * order a line and answers each with a line of JSON. */
#pragma once

#include <stdio.h>

#include "common/base/error.h"
#include "common/base/text.h"

struct selftest_probe {
    FILE *orders, *answers;
    json_t *last;
};

/* What came of an order. Valid until the next one. */
struct outcome {
    bool answered;       /* False if the sandbox has ended. */
    const char *failure; /* Empty if there was none. */
    const char *reply;   /* All that the peer sent. */
    int status;          /* Of an HTTP reply; else 0. */
};

int probe_start(struct selftest_probe *probe, const char *operator_name, struct error *error);

/* Orders: "dial ADDR:PORT", "resolve NAME", "GET PATH", "CONNECT HOST:PORT", "environment -". */
struct outcome probe_order(struct selftest_probe *probe, const char *verb, const char *subject);

/* Waits until its sandbox is gone. */
void probe_stop(struct selftest_probe *probe);

/* A connected, blocking socket, or a negative errno. */
int probe_dial(const char *endpoint);
