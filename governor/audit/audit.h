/* Writing the audit log. docs/audit.md describes the rows and the chain.
 *
 *   audit_admit()     before allowing: is the sender within its quota of rows?
 *   audit_request()   queues the decision
 *   audit_commit()    once a loop turn: one transaction for all that is queued
 *   stored()          the row is in the database: only now may the verdict go out
 *   audit_outcome()   rides along with a later batch
 *
 * A change of records goes into the same transaction as its rows: see audit_change_begin().
 *
 * Every function is called on the event loop, and every callback runs there. */
#pragma once

#include "common/state/intent.h"
#include "common/wire/frame.h"
#include "governor/store/store.h"

struct audit;

/* As root, after store_new(): reads a configured key file. */
int audit_new(struct store *store, const struct audit_config *config, const struct layout *layout,
              struct audit **audit, struct error *error);

/* After store_start(). */
int audit_start(struct audit *audit, sd_event *loop, struct error *error);

void audit_configure(struct audit *audit, const struct audit_config *config);

/* Before store_free(). Stores what is queued, runs its callbacks and writes a last checkpoint. */
void audit_free(struct audit *audit);
DEFINE_AUTO(struct audit *, audit_free)

/* An `activity.logged` row. Any slice may be empty, and may hold any bytes. */
struct audit_request {
    uint64_t time;  /* 0: now. */
    uint64_t count; /* 0: one. More for refusals from the gateway's spool. */
    struct slice operator_name, company, tenant_user, agent_profile, environment;
    struct slice sandbox, token_id;
    enum request_path path;
    struct slice host;
    uint16_t port;
    struct slice provider, method, target; /* Left out on PATH_CONNECT. */
    enum verdict verdict;                  /* Not VERDICT_PENDING: the row follows the decision. */
    enum refusal refusal;
    struct slice rule;    /* The rule behind the verdict, as `tower explain` names it. */
    const json_t *detail; /* Fields that have no column. May be NULL. */
    bool is_extra;        /* Beside the row that audit_admit() was asked for. It takes quota too. */
};

/* With a negative status nothing was stored: deny with `enforcement_unavailable`. That refusal is
 * recorded without the caller's help, once the store is back. `seq` is 0 for a refusal that was
 * folded into a count. */
typedef void (*audit_stored_fn)(void *context, int status, uint64_t seq);

/* Gives 0, or the seconds to wait: then deny with `rate_limited`, and record that as usual. */
uint32_t audit_admit(struct audit *audit, struct slice sandbox, struct slice operator_name);

/* Each copies what it is given. `stored` may be NULL. Otherwise it runs exactly once, in the order
 * of the calls, and never within the call that queued it. */
void audit_request(struct audit *audit, const struct audit_request *request, audit_stored_fn stored,
                   void *context);

#define EVENT_RUN_STARTED "run.started"
#define EVENT_RUN_ENDED "run.ended"

/* Text for such a row: safe to show, and cut like any field. */
json_t *audit_text(const char *text);

/* Records and rows that are stored together, or not at all. */
struct audit_change {
    const struct record *records; /* As for store_write(). */
    size_t record_count;

    /* With an id it is stored once, however often it comes. A slot remembers its last id. */
    const char *slot, *id;
    bool flush; /* Its sender is about to delete the only other copy. */
};

/* The rows that are queued between these two belong to the change. If it fails they are dropped.
 * The store's watcher has seen the records when `done` runs, which is never within the call.
 *
 *   -EALREADY     this id was stored before
 *   -ESTALE       a record's revision was not the stored one
 *   -EINPROGRESS  the commit went unanswered, so all of it may be stored */
void audit_change_begin(struct audit *audit, const struct audit_change *change);
void audit_change_end(struct audit *audit, store_done_fn done, void *context);

/* A row from its JSON fields, as `audit.append` takes them. Each is for within a change. */
void audit_event(struct audit *audit, json_t *event);
void audit_admin(struct audit *audit, uint64_t time, const struct admin_action *action);

/* Notes the tokens to charge for a row's request if its outcome never comes. */
void audit_owe(struct audit *audit, uint64_t seq, uint64_t tokens);

/* The rows that an earlier governor left without an outcome, each with what it has `owed`. Gives
 * them once, and NULL until they are known. */
json_t *audit_take_unfinished(struct audit *audit);

/* Once for each allowed or synthetic row. A refusal with nothing sent turns the verdict that
 * the log shows into `deny`, unless it is an upstream failure. `tokens` are what it was charged. */
void audit_outcome(struct audit *audit, uint64_t seq, enum request_path path,
                   const struct frame_outcome *outcome, struct token_counts tokens);

/* With SQLite and the default `audit.sync` the callbacks normally run before this returns.
 * Otherwise they run on a later turn, a batch at a time. It never waits for a lock, a flush or the
 * network. Rows that nobody commits are committed within 20 ms. */
void audit_commit(struct audit *audit);

/* Queues the sandbox's folded refusals, and forgets its quota. */
void audit_sandbox_ended(struct audit *audit, struct slice sandbox);

/* {writable, seq, checkpoint_seq, error?, upkeep_error?} */
json_t *audit_status(const struct audit *audit);
