#include "common/wire/refusal.h"

static const char *const codes[REFUSAL_COUNT] = {
    [REFUSAL_NONE] = "",
    [REFUSAL_BAD_REQUEST] = "bad_request",
    [REFUSAL_INVALID_TOKEN] = "invalid_token",
    [REFUSAL_ENFORCEMENT_UNAVAILABLE] = "enforcement_unavailable",
    [REFUSAL_HOST_NOT_ALLOWED] = "host_not_allowed",
    [REFUSAL_PRIVATE_ADDRESS] = "private_address",
    [REFUSAL_CAPABILITY_DENIED] = "capability_denied",
    [REFUSAL_BUDGET_EXCEEDED] = "budget_exceeded",
    [REFUSAL_APPROVAL_DENIED] = "approval_denied",
    [REFUSAL_CREDENTIAL_MISSING] = "credential_missing",
    [REFUSAL_UNKNOWN_ROUTE] = "unknown_route",
    [REFUSAL_TOO_LARGE] = "too_large",
    [REFUSAL_RATE_LIMITED] = "rate_limited",
    [REFUSAL_UPSTREAM_FAILED] = "upstream_failed",
    [REFUSAL_UPSTREAM_TIMEOUT] = "upstream_timeout",
    [REFUSAL_VAULT_UNAVAILABLE] = "vault_unavailable",
    [REFUSAL_SNI_MISMATCH] = "sni_mismatch",
    [REFUSAL_NOT_IMPLEMENTED] = "not_implemented",
    [REFUSAL_INTERRUPTED] = "interrupted",
};

const char *refusal_code(enum refusal refusal)
{
    return codes[refusal];
}
