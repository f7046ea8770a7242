/* One request, from the gateway's question to its outcome.
 *
 *   EVALUATE --+--> HELD --(approved, denied, timed out, withdrawn)--+
 *              |     v                                               |
 *              +--> WAITING --(calls in flight have left room)-------+
 *              |                                                     v
 *              +-------------------------------------------------> RECORDING
 *                                                                    | its row is stored
 *                      OUTCOME <-- ACTIVE <-------- allow -----------+-- deny --> end
 *                                  |    ^
 *              its link is lost    v    |  RESUME
 *                                 STRANDED --(an OUTCOME is handed over, or none comes)--> end
 *
 * No allow or deny is sent before its row is stored. A lease keeps its request, so that it
 * can be judged again whenever a rule, token or grant goes away. */
#pragma once

#include "governor/verdict/judge.h"
#include "governor/verdict/server.h"

enum lease_state { LEASE_HELD, LEASE_WAITING, LEASE_RECORDING, LEASE_ACTIVE, LEASE_STRANDED };

struct lease {
    struct governor *governor;
    struct gateway_link *link; /* NULL once nobody waits for the verdict. */
    uint64_t id;
    enum lease_state state;
    uint64_t deadline; /* Of the verdict; or, while it is held or waits, of that. 0: none. Of a
stranded one, in beats. */

    /* What was decided. `who` points into the policy, and is NULL once `refusal` is set. */
    enum verdict verdict;
    enum refusal refusal;
    uint8_t grants;
    bool approved;
    uint32_t retry_after;
    const struct operator_config *who;
    char
        operator_name[64]; /* A copy, since the outcome is charged even if the operator has gone. */
    struct buffer message;
    struct buffer tools_shown, tools_hidden;
    uint64_t seq;

    uint64_t reserved; /* Of its operator's budget. */
    struct token_counts charged;
    bool was_stranded;          /* So `charged` may not be all. */
    TAILQ_ENTRY(lease) in_line; /* While it waits, or is held. */
    char *approver;

    struct approval *approval; /* While it is held. */
    char *addresses;           /* Those that the gateway may have dialled. */
    size_t addresses_len;
    struct frame_request request;
    char storage[];
};

/* `link` may be NULL. */
struct lease *lease_new(struct governor *governor, struct gateway_link *link, uint64_t id,
                        struct frame_request request);
void lease_free(struct lease *lease);

struct lease *lease_find(const struct gateway_link *link, uint64_t id);
void lease_open(struct gateway_link *link, uint64_t id, const struct frame_evaluate *evaluate,
                uint64_t now);
void lease_preview(struct lease *lease, const struct frame_preview *preview);
uint32_t lease_permit(struct lease *lease, struct slice addresses);
void lease_renew_ticket(const struct lease *lease);
void lease_close(struct lease *lease, const struct frame_outcome *outcome, uint64_t now);

/* Its link is closing. */
void lease_abandon(struct lease *lease);

/* Ends a hold: with REFUSAL_NONE it is approved. `approver` may be NULL. */
void lease_settle(struct lease *lease, enum refusal refusal, const char *approver,
                  const char *message);

/* Judges a waiting one again, and lets it go on or refuses it if it need wait no longer. */
void lease_try_again(struct lease *lease, uint64_t now);

/* Judges it again; in review.c. Never frees it. */
void lease_review(struct lease *lease, uint64_t now);
void lease_revoke(struct lease *lease, enum refusal refusal);

/* A judgement of the lease's request, with its token and the rules asked. */
struct judgement lease_judge(struct lease *lease, enum refusal refusal, uint64_t now);
void lease_schedule_review(struct lease *lease, const struct judgement *judgement);
