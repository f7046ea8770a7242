/* Requests that wait for a person, on any host.
 *
 * The host that holds a request stores a record of it. Whichever host is asked changes that
 * record's state, if nobody else has; the holder sees the change, settles the request and removes
 * the record. The query and the body's preview never leave the holder's memory.
 *
 * An `approve` rule holds one request. A question, which `ask` puts, is about a host: all of a
 * runtime's connections to it wait together, and a denial stands for as long as the runtime does.
 */
#pragma once

#include "governor/verdict/lease.h"

#define APPROVAL_KIND "approval"
#define APPROVALS_PER_OPERATOR 64

struct approval {
    struct record_id id;
    uint64_t created, expires;

    json_t *stored; /* The pending record; NULL until it is in the store. */
    uint64_t revision;

    TAILQ_HEAD(, lease) leases; /* Empty if another host holds it. */
    char *question;             /* Its question_key(), or NULL. */
    bool announced;
    bool orphaned; /* It waited here when the last governor died, and has no row yet. */
    struct buffer preview;
};

/* A field of a stored record; empty if it has none. */
static inline const char *approval_text(const json_t *stored, const char *name)
{
    return json_text_at(stored, name) ?: "";
}

bool approvals_have_room(const struct judgement *held);

/* Sets the lease's approval and deadline. Nobody sees an approval before it is announced, with the
 * body that it covers. It ends when its last lease leaves. */
void approval_join(struct lease *lease, const struct judgement *held);
void approval_announce(struct approval *approval, const struct frame_preview *preview);
void approval_leave(struct lease *lease);

void approvals_apply(struct governor *governor, const struct record *record);

bool approval_waits(const struct approval *approval, uint64_t now);
json_t *approval_describe(const struct approval *approval);

/* The record that decides it. The caller releases the value. */
struct record approval_decision(const struct approval *approval, bool approved, const char *actor);

/* Logs the orphans as refused, and forgets what other hosts no longer hold, and the denials of
 * runtimes that have ended. */
void approvals_prune(struct governor *governor, uint64_t now);
void approvals_release(struct governor *governor);
