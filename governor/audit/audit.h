/* Writing the audit log. docs/audit.md describes the rows and the chain.
 *
 *   audit_admit()     before allowing: is the sender within its quota of rows?
 *   audit_request()   queues the decision
 *   audit_commit()    once a loop turn: one transaction for all that is queued
 *   stored()          the row is in the database: only now may the verdict go out
 *   audit_outcome()   rides along with a later batch
 *
 * Every function is called on the event loop, and every callback runs there. */
#pragma once

#include "common/frame.h"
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
void audit_admin(struct audit *audit, const char *actor, const char *action, const char *subject,
                 audit_stored_fn stored, void *context);

#define EVENT_RUN_STARTED "run.started"
#define EVENT_RUN_ENDED "run.ended"

/* Text for such a row: safe to show, and cut like any field. */
json_t *audit_text(const char *text);

/* A row from its JSON fields, as `audit.append` takes them. If it fails it is not tried again. */
void audit_event(struct audit *audit, json_t *event, audit_stored_fn stored, void *context);

/* Finds whether this host's log has a run's end. `sandbox` must last until `found` runs. */
typedef void (*audit_found_fn)(void *context, int status, bool has_end);
void audit_find_run_end(struct audit *audit, const char *sandbox, audit_found_fn found,
                        void *context);

/* At most once for an allowed or synthetic row. A refusal with nothing sent turns the verdict that
 * the log shows into `deny`, unless it is an upstream failure. `tokens` are what it was charged. */
void audit_outcome(struct audit *audit, uint64_t seq, enum request_path path,
                   const struct frame_outcome *outcome, struct token_counts tokens);

/* With SQLite and the default `audit.sync` the callbacks normally run before this returns.
 * Otherwise they run on a later turn, a batch at a time. It never waits for a lock, a flush or the
 * network. Rows that nobody commits are committed within 20 ms. */
void audit_commit(struct audit *audit);

/* Queues the sandbox's folded refusals, and forgets its quota. */
void audit_sandbox_ended(struct audit *audit, struct slice sandbox);

/* {writable, seq, checkpoint_seq, error?} */
json_t *audit_status(const struct audit *audit);
