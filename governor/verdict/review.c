/* Whether a lease still holds. Budgets are left out: they stop new requests, not running ones. */
#include "common/net/address_class.h"
#include "governor/verdict/approval.h"

static bool same_identity(const struct operator_config *was, const struct operator_config *is)
{
    return was->environment_kind == is->environment_kind &&
           strcmp(was->company, is->company) == 0 && strcmp(was->tenant_user, is->tenant_user) == 0;
}

static bool known_to_be_public(const struct lease *lease)
{
    struct host host;

    for (size_t at = 0; at < lease->addresses_len; at += FRAME_ADDRESS_LEN) {
        struct in6_addr address;

        memcpy(&address, lease->addresses + at, sizeof(address));
        if (address_classify(&address, IN6_IS_ADDR_V4MAPPED(&address) ? AF_INET : AF_INET6) !=
            ADDRESS_PUBLIC)
            return false;
    }
    return lease->addresses_len > 0 ||
           (host_parse(lease->request.host, &host) == 0 && host.family != AF_UNSPEC &&
            address_classify(&host.address, host.family) == ADDRESS_PUBLIC);
}

static bool addresses_permitted(const struct lease *lease, const struct operator_config *who)
{
    struct slice addresses = {lease->addresses, lease->addresses_len};
    uint32_t permitted =
        policy_permit_addresses(lease->governor->policy, who, addresses, lease->request.port);

    return (size_t)__builtin_popcount(permitted) == addresses.len / FRAME_ADDRESS_LEN;
}

/* The request would be allowed again, but perhaps not on the terms that it has. */
static void judge_terms(const struct lease *lease, struct judgement *judgement)
{
    unsigned lost = lease->grants & ~judgement->ruling.grants;

    if (judged_denied(judgement))
        return;
    if (!same_identity(lease->who, judgement->who))
        judge_deny(judgement, REFUSAL_CAPABILITY_DENIED,
                   "the operator's tenant or environment has changed. Send the request again.");
    else if (lease->state == LEASE_HELD)
        return;
    else if (judgement->ruling.hold && !lease->approved)
        judge_deny(judgement, REFUSAL_APPROVAL_DENIED, "it now needs approval. Send it again.");
    else if (lost & GRANT_PRIVATE && !known_to_be_public(lease))
        judge_deny(judgement, REFUSAL_PRIVATE_ADDRESS, "its rule has lost private: true.");
    else if (lost & GRANT_ANY_PROTOCOL)
        judge_deny(judgement, REFUSAL_HOST_NOT_ALLOWED, "its rule has lost tls: false.");
    else if (!addresses_permitted(lease, judgement->who))
        judge_deny(judgement, REFUSAL_HOST_NOT_ALLOWED, "a rule now denies its address.");
}

void lease_revoke(struct lease *lease, enum refusal refusal)
{
    lease->refusal = refusal;
    lease->who = NULL;
    if (lease->state == LEASE_ACTIVE)
        link_send(lease->link,
                  &(struct frame){.type = FRAME_REVOKE, .id = lease->id, .revoke = refusal});
}

void lease_review(struct lease *lease, uint64_t now)
{
    struct judgement judgement;

    if (lease->refusal || lease->state == LEASE_WAITING)
        return;
    judgement = lease_judge(lease, REFUSAL_NONE, now);
    judge_terms(lease, &judgement);
    if (lease->state == LEASE_HELD && now >= lease->deadline)
        judge_deny(&judgement, REFUSAL_APPROVAL_DENIED,
                   "nobody approved the request in time. Send it again, and on the host run: sudo "
                   "tower approvals");

    if (lease->state == LEASE_HELD && lease->approval->question && !judged_denied(&judgement) &&
        !judgement.ruling.hold) {
        lease_settle(lease, REFUSAL_NONE, NULL, NULL); /* A rule or a grant has answered it. */
    } else if (!judged_denied(&judgement)) {
        lease->who = judgement.who;
        lease_schedule_review(lease, &judgement);
    } else if (lease->state == LEASE_HELD) {
        lease_settle(lease, judgement.ruling.refusal, NULL, NULL);
    } else {
        lease_revoke(lease, judgement.ruling.refusal);
    }
}
