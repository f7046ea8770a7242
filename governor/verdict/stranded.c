#include "governor/verdict/stranded.h"

#include "common/base/memory.h"
#include "governor/verdict/spending.h"

/* In heartbeats, so that a pause of the host does not count. The gateway gives up before then. */
#define WAIT_BEATS ((GOVERNOR_AWAY_LIMIT + SECOND) / HEARTBEAT_INTERVAL)

void stranded_add(struct lease *lease)
{
    struct governor *governor = lease->governor;

    lease->state = LEASE_STRANDED;
    lease->who = NULL;
    lease->deadline = governor->beats + WAIT_BEATS;
    lease->was_stranded = true;
    hashmap_put(&governor->stranded, HASHMAP_KEY(lease->seq), lease);
}

struct lease *stranded_find(const struct governor *governor, uint64_t seq)
{
    return hashmap_get(&governor->stranded, HASHMAP_KEY(seq));
}

void stranded_close(struct lease *lease, const struct frame_outcome *outcome, uint64_t now)
{
    hashmap_remove(&lease->governor->stranded, HASHMAP_KEY(lease->seq));
    lease_close(lease, outcome, now);
}

static void take_over(struct lease *lease, struct lease *old)
{
    lease->seq = old->seq;
    lease->charged = old->charged;
    hashmap_remove(&lease->governor->stranded, HASHMAP_KEY(old->seq));
    lease_free(old);
}

/* A lease leads to tickets, so it must be the one that its row says. */
static bool is_same_call(const struct lease *old, const struct lease *lease)
{
    return strcmp(old->operator_name, lease->operator_name) == 0 &&
           old->verdict == lease->verdict && old->request.path == lease->request.path &&
           slice_equal(old->request.provider, lease->request.provider);
}

void stranded_resume(struct gateway_link *link, uint64_t id, const struct frame_resume *resume,
                     uint64_t now)
{
    struct lease *lease = lease_new(link->governor, link, id, resume->request);
    struct lease *old = stranded_find(link->governor, resume->seq);

    lease->state = LEASE_ACTIVE;
    lease->was_stranded = true;
    lease->verdict = resume->verdict;
    lease->grants = resume->grants & ~GRANT_APPROVED;
    lease->approved = resume->grants & GRANT_APPROVED;
    lease->addresses =
        memcpy(xmalloc(resume->addresses.len + 1), resume->addresses.ptr, resume->addresses.len);
    lease->addresses_len = resume->addresses.len;

    struct judgement judgement = lease_judge(lease, REFUSAL_NONE, now);
    const struct operator_config *who = lease->who = judgement.who;

    snprintf(lease->operator_name, sizeof(lease->operator_name), "%s",
             judgement.token ? judgement.token->operator_name
             : old           ? old->operator_name
                             : "");
    if (old && is_same_call(old, lease))
        take_over(lease, old);
    spending_reserve(lease, judged_reserve(&judgement));

    if (lease->seq != resume->seq)
        lease_revoke(lease, REFUSAL_ENFORCEMENT_UNAVAILABLE);
    else if (!who || judged_denied(&judgement))
        lease_revoke(lease, judgement.ruling.refusal);
    else if (judgement.ruling.verdict != lease->verdict ||
             !slice_equal(slice_of(who->company), resume->company) ||
             !slice_equal(slice_of(who->tenant_user), resume->tenant_user))
        lease_revoke(lease, REFUSAL_CAPABILITY_DENIED);
    else
        lease_review(lease, now);
}

static void add_from_row(struct governor *governor, const json_t *row)
{
    AUTO(want_list_release) struct want_list wants = {0};
    struct frame_request request = {
        .sandbox = slice_of(json_text_at(row, "sandbox")),
        .provider = slice_of(json_text_at(row, "provider")),
        .owed = json_number_at(row, "owed"),
    };

    while (request.path < PATH_CONNECT && !slice_equal(slice_of(request_path_name(request.path)),
                                                       slice_of(json_text_at(row, "path"))))
        request.path++;
    if (json_text_at(row, "model"))
        want_list_add(&wants, WANT_MODEL, slice_of(json_text_at(row, "model")));
    request.wants = buffer_slice(&wants.packed);

    struct lease *lease = lease_new(governor, NULL, 0, request);

    lease->seq = json_number_at(row, "seq");
    lease->verdict = slice_equal(slice_of(json_text_at(row, "verdict")), SLICE("allow"))
                         ? VERDICT_ALLOW
                         : VERDICT_SYNTHETIC;
    stpncpy(lease->operator_name, json_text_at(row, "operator") ?: "",
            sizeof(lease->operator_name) - 1);
    stranded_add(lease);
}

static void interrupt(struct lease *lease, uint64_t now)
{
    const struct frame_request *request = &lease->request;
    struct slice model = want_first(request->wants, WANT_MODEL).name;

    if (lease->verdict == VERDICT_ALLOW && request->owed)
        spending_charge(lease->governor, lease,
                        &(struct frame_usage){.provider = request->provider,
                                              request->sandbox,
                                              model,
                                              .tokens.estimated = request->owed},
                        now);
    stranded_close(lease,
                   &(struct frame_outcome){.refusal = REFUSAL_INTERRUPTED,
                                           .sent = true,
                                           .model = model,
                                           lease->charged,
                                           .is_lost = true},
                   now);
}

void stranded_tend(struct governor *governor)
{
    AUTO(json_decref) json_t *unfinished = audit_take_unfinished(governor->audit);
    struct hashmap_walk walk = {0};

    for (size_t i = 0; i < json_array_size(unfinished); i++)
        add_from_row(governor, json_array_get(unfinished, i));
    governor->knows_stranded |= unfinished != NULL;
    governor->beats++;
    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->stranded, &walk));)
        if (((struct lease *)entry->value)->deadline <= governor->beats)
            interrupt(entry->value, clock_realtime());
}

static void release_lease(void *lease)
{
    lease_free(lease);
}

void stranded_release(struct governor *governor)
{
    hashmap_clear(&governor->stranded, release_lease);
}
