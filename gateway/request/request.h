/* One request, from its head to the end of its reply. It moves through stages, a file for each:
 *
 *   route -> read ahead -> verdict -+-> hold -> verdict again    (approval)
 *                                   +-> synthesise               (sandbox operators)
 *                                   +-> connect -> a tunnel      (CONNECT, or captured)
 *                                   +-> inject -> forward: upload beside download
 *                                                          -> a tunnel, after a 101
 *
 * The lease is looked at before every stage, so a revocation ends a request wherever it is.
 * invariants.c says what must hold after every stage. */
#pragma once

#include "gateway/io/body.h"
#include "gateway/links/vault.h"
#include "gateway/reply/filter.h"
#include "gateway/request/bill.h"
#include "gateway/request/client.h"
#include "gateway/request/route.h"
#include "gateway/upstream/dial.h"

/* The request's body. What is kept can be read again: for an approver's hash, or a second try. */
struct body_source {
    struct body body;
    struct buffer kept;
    size_t position;  /* In `kept`. */
    size_t inspected; /* Of what the client has sent and `body` has not consumed. */
    size_t charged;   /* To the origin's held bytes. */
    bool keeping;
    bool continued; /* 100 Continue has been sent. */
};

struct download {
    size_t head_seen;
    struct body body;
    struct reply_filter filter;
    enum http_framing framing; /* Towards the client. */
    bool heard;                /* A byte has come from upstream. */
    bool filter_has_more;
    bool is_bulk;           /* Much came at once last time. */
    struct timer gathering; /* Runs while upstream wakes it only for a whole batch. */
    bool reusable;
    bool abandoned; /* The client has left; the rest is read only for its usage. */
};

struct request {
    enum step (*stage)(struct request *request);
    struct client *client;
    struct snapshot *snapshot;
    struct buffer head_bytes;
    struct http_head *head;
    struct routing routing;
    struct held_lease *lease;
    struct held_lease *rest; /* For all of a long body, when `lease` is for its start. */
    struct body_source source;
    struct reading reading;
    struct buffer fault; /* For inspect_fault(). */
    struct bill bill;    /* Once a provider's reply has begun. */

    struct vault_use use;
    struct token_wait *token_wait;
    struct credential *credential;
    struct synthetic_probe *probe;

    struct destination destination;
    struct dial *dial;
    struct connection *upstream;
    uint64_t sent_before; /* The connection's count when this request took it. */
    bool uploaded;        /* All of the request is queued for upstream. */
    bool upload_failed;
    struct download download;

    bool replied; /* A final head is on its way, so it is too late for a refusal. */
    bool keeps_connection;
    bool fixed_deadline; /* Activity no longer restarts the client's timer. */
    bool timed_out;
};

/* Takes the next head off the client's input. NULL if it is not whole yet. */
struct request *request_parse(struct client *client);

/* Stands in for a head that did not come in time. */
struct request *request_too_slow(struct client *client);

/* Never STEP_AGAIN. If the request became a tunnel, the client has it. */
enum step request_advance(struct request *request);

/* Takes NULL. */
void request_free(struct request *request);

/* The rest is for the stages. */

static inline enum step request_move(struct request *request,
                                     enum step (*stage)(struct request *request))
{
    request->stage = stage;
    return STEP_AGAIN;
}

static inline const struct gateway_config *request_settings(const struct request *request)
{
    return &request->snapshot->config->gateway;
}

static inline bool request_method_is(const struct request *request, const char *method)
{
    return slice_equal(request->routing.asked.method, slice_of(method));
}

static inline bool request_has_identity(const struct request *request)
{
    return request->routing.asked.token_hash.len || origin_is_identified(request->client->origin);
}

bool request_is_from_git(const struct request *request);

/* Opens the lease, and moves to stage_verdict(). */
void request_ask_governor(struct request *request);

/* The one of its leases that has been refused, or NULL. */
const struct held_lease *request_refused_lease(const struct request *request);
enum step request_refuse_as(struct request *request, const struct held_lease *refused);

/* Sets `bill` by what has been read of the request. */
void request_open_bill(struct request *request);

/* Answers with a refusal or, if a reply has begun, cuts it short in a way that shows. With
 * `status` 0 the refusal has its usual one. */
enum step request_fail(struct request *request, enum refusal refusal, uint16_t status,
                       const char *format, ...) PRINTF_LIKE(4);

/* Sets `replied`, decides whether the connection lives on, and ends the head accordingly. */
void request_end_head(struct request *request, uint16_t status, bool may_keep);

/* True once `upstream` is set. Until then `step` is what the stage should give. */
bool request_dial(struct request *request, enum step *step);

enum step stage_read_ahead(struct request *request);
enum step stage_verdict(struct request *request);
enum step stage_hold_for_approval(struct request *request);
enum step stage_synthesise(struct request *request);
enum step stage_connect(struct request *request);
enum step stage_inject(struct request *request);
enum step stage_forward(struct request *request);
