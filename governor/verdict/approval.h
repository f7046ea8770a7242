/* Requests that wait for a person, on any host.
 *
 * The host that holds a request stores a record of it. Whichever host is asked changes that
 * record's state, if nobody else has; the holder sees the change, settles the request and removes
 * the record. The query and the body's preview never leave the holder's memory. */
#pragma once

#include "governor/verdict/lease.h"

#define APPROVAL_KIND "approval"
#define APPROVALS_PER_OPERATOR 64

struct approval {
    struct record_id id;
    uint64_t created, expires;

    json_t *stored; /* The pending record; NULL until it is in the store. */
    uint64_t revision;

    struct lease *lease; /* NULL if another host holds it. */
    bool announced;
    bool orphaned; /* It waited here when the last governor died, and has no row yet. */
    struct buffer preview;
};

/* A field of a stored record; empty if it has none. */
static inline const char *approval_text(const json_t *stored, const char *name)
{
    return json_text_at(stored, name) ?: "";
}

bool approvals_have_room(const struct governor *governor, const char *operator_name);

/* Sets lease->approval. Nobody sees it before it is announced, with the body that it covers. */
void approval_open(struct lease *lease, uint64_t now);
void approval_announce(struct approval *approval, const struct frame_preview *preview);
void approval_close(struct approval *approval);

void approvals_apply(struct governor *governor, const struct record *record);

bool approval_waits(const struct approval *approval, uint64_t now);
json_t *approval_describe(const struct approval *approval);

/* The record that decides it. The caller releases the value. */
struct record approval_decision(const struct approval *approval, bool approved, const char *actor);

/* Logs the orphans as refused, and forgets what other hosts no longer hold. */
void approvals_prune(struct governor *governor, uint64_t now);
void approvals_release(struct governor *governor);
