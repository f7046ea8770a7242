/* Why a request was refused. The numbers travel in frames: add at the end. */
#pragma once

#include <stdbool.h>

enum refusal {
    REFUSAL_NONE,
    REFUSAL_BAD_REQUEST,
    REFUSAL_INVALID_TOKEN,
    REFUSAL_ENFORCEMENT_UNAVAILABLE,
    REFUSAL_HOST_NOT_ALLOWED,
    REFUSAL_PRIVATE_ADDRESS,
    REFUSAL_CAPABILITY_DENIED,
    REFUSAL_BUDGET_EXCEEDED,
    REFUSAL_APPROVAL_DENIED,
    REFUSAL_CREDENTIAL_MISSING,
    REFUSAL_UNKNOWN_ROUTE,
    REFUSAL_TOO_LARGE,
    REFUSAL_RATE_LIMITED,
    REFUSAL_UPSTREAM_FAILED,
    REFUSAL_UPSTREAM_TIMEOUT,
    REFUSAL_VAULT_UNAVAILABLE,
    REFUSAL_SNI_MISMATCH,
    REFUSAL_NOT_IMPLEMENTED,
    REFUSAL_INTERRUPTED,
    REFUSAL_COUNT,
};

/* "host_not_allowed"; empty for REFUSAL_NONE. */
const char *refusal_code(enum refusal refusal);

/* Nobody decided against the request: it only went wrong. */
static inline bool refusal_is_failure(enum refusal refusal)
{
    return refusal == REFUSAL_UPSTREAM_FAILED || refusal == REFUSAL_UPSTREAM_TIMEOUT ||
           refusal == REFUSAL_INTERRUPTED;
}
