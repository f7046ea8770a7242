/* A configuration compiled for deciding. It knows rules alone: tokens, budgets and approvals are
 * the callers' business. A deny wins over everything, and a hold over an allow. */
#pragma once

#include "common/config/config.h"
#include "common/wire/frame.h"
#include "governor/policy/hosts.h"

struct policy {
    struct config *config;
    struct profile_index *profiles; /* In the order of config->profiles. */
};

/* Takes over `config`. Safe on any thread. */
struct policy *policy_compile(struct config *config);
void policy_free(struct policy *policy);
DEFINE_AUTO(struct policy *, policy_free)

/* Why a request is denied, in more detail than its refusal. */
enum cause {
    CAUSE_NONE,
    CAUSE_DENY_RULE,
    CAUSE_HOST_UNLISTED,
    CAUSE_REGION_UNLISTED,
    CAUSE_PROVIDER_UNLISTED,
    CAUSE_ROUTE_UNLISTED,
    CAUSE_PUSH_UNLISTED,
    CAUSE_PATH_GUARDED,
    CAUSE_WANT_UNLISTED,
};

struct ruling {
    enum verdict verdict; /* Never VERDICT_PENDING: see `hold`. */
    enum refusal refusal;
    enum cause cause;
    bool hold;      /* The verdict stands only once a person has approved. */
    bool asks;      /* It is held because no rule names it, and the profile has `ask`. */
    uint8_t grants; /* enum grant */

    /* The rule that decided, if one did. */
    const struct connect_rule *connect_rule;
    const struct provider_rule *provider_rule;

    struct want want; /* What was denied or held, unless it is the call as such. */
};

static inline const struct rule *ruling_rule(const struct ruling *ruling)
{
    return ruling->connect_rule    ? &ruling->connect_rule->rule
           : ruling->provider_rule ? &ruling->provider_rule->rule
                                   : NULL;
}

/* `granted` holds the operator's grants, and may be NULL. */
struct ruling policy_decide(const struct policy *policy, const struct operator_config *who,
                            const struct host_index *granted, const struct frame_request *request);

/* The request for a connection to where a WANT_FETCH leads. False if it leads to no host. */
bool policy_fetch_as_connect(const struct frame_request *call, struct want fetch, struct host *host,
                             struct frame_request *connect);

/* For an allowed call to an MCP server: patterns for its tools, one on each line. */
void policy_list_tools(const struct policy *policy, const struct operator_config *who,
                       const struct frame_request *request, struct buffer *shown,
                       struct buffer *hidden);

/* For what an allowed name resolved to: bit i is set unless a rule denies address i. */
uint32_t policy_permit_addresses(const struct policy *policy, const struct operator_config *who,
                                 struct slice addresses, uint16_t port);

/* For a denial: the cause and the step that would lift it, in words for the runtime's user.
 * One of the `admins` is not told to use sudo where they need none. */
void ruling_describe(const struct ruling *ruling, const struct config *config,
                     const struct operator_config *who, const struct frame_request *request,
                     bool for_admin, struct buffer *out);
