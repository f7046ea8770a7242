/* A TLS server that stands in for a provider, and notes each request head that reaches it. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Kept for documentation by RFC 5737, and given to the self-test's own network namespace. */
#define PROVIDER_ADDRESS "198.51.100.2"
#define PROVIDER_ENDPOINT PROVIDER_ADDRESS ":443"
#define PROVIDER_ANSWER "answered by the provider"

/* Writes its certificate to `ca_file`, and serves from a child process. */
int provider_start(const char *ca_file, struct error *error);

/* Appends all heads so far. */
void provider_requests(struct buffer *heads);
