/* What the gateway and the governor say to each other. docs/governor-protocol.md has the bytes.
 *
 *   gateway                               governor
 *   EVALUATE ----------------------------> decides, and appends the row
 *            <---------------------------- VERDICT
 *   PREVIEW -----------------------------> only after `pending`; a second VERDICT follows
 *   ADDRESSES ---------------------------> only after GRANT_CHECK_ADDRESSES
 *            <---------------------------- PERMITTED
 *            <---------------------------- REVOKE, at any time while the lease lasts
 *   RENEW -------------------------------> for a fresh ticket; another VERDICT follows
 *   USAGE -------------------------------> as a model call's figures arrive
 *   OUTCOME -----------------------------> ends the lease
 *
 * Every verdict but `deny` opens a lease, known by the gateway's id for the request. Exactly one
 * OUTCOME ends it, also for a verdict that came too late. On a new connection the gateway
 * sends RESUME for those that still run, and a HANDOVER with what happened meanwhile. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/wire/refusal.h"
#include "common/wire/want.h"

#define FRAME_VERSION 1
#define FRAME_MAX ((size_t)256 * 1024)
#define FRAME_PREVIEW_MAX ((size_t)16 * 1024)
#define FRAME_BODY_HASH_LEN 32
#define FRAME_ADDRESS_LEN 16
#define FRAME_ADDRESSES_MAX 32
#define TOKENS_MAX UINT32_MAX /* In one figure of a frame, so that no sum of them wraps around. */
#define TOKEN_PREFIX "twr_"
#define TOKEN_HASH_LEN 32 /* SHA-256. The token itself never leaves the gateway. */

/* A heartbeat says that a revocation would arrive. After the limit without one, the gateway closes
 * what it had allowed. The governor waits longer for a lost lease to be resumed. */
#define HEARTBEAT_INTERVAL (150 * MSEC)
#define GOVERNOR_AWAY_LIMIT (4 * SECOND)

enum frame_type {
    FRAME_EVALUATE = 1,
    FRAME_VERDICT,
    FRAME_PREVIEW,
    FRAME_ADDRESSES,
    FRAME_PERMITTED,
    FRAME_REVOKE,
    FRAME_OUTCOME,
    FRAME_REFUSED,
    FRAME_HEARTBEAT,
    FRAME_USAGE,
    FRAME_RENEW,
    FRAME_RESUME,
    FRAME_HANDOVER,
    FRAME_RECEIPT,
};

enum request_path {
    PATH_NONE, /* Refused before it had one. */
    PATH_REGION,
    PATH_PROVIDER,
    PATH_CONNECT,
};

enum verdict {
    VERDICT_DENY,
    VERDICT_ALLOW,
    VERDICT_SYNTHETIC,
    VERDICT_PENDING,
    VERDICT_WAITING, /* For calls in flight to leave room in the budget. Another verdict follows. */
};

/* How much of a request the gateway has read when it asks. */
enum request_part {
    PART_WHOLE,
    PART_START,   /* A long body, or a WebSocket: it will ask again. */
    PART_REST,    /* The body whose start has a lease, and none of whose end has been sent. */
    PART_MESSAGE, /* One message on a WebSocket that has a lease. */
    PART_REPEAT,  /* A lookup's second query, for the other kind of address. The first has the row.
                   */
};

enum grant {
    GRANT_PRIVATE = 1 << 0,         /* The connect rule says `private: true`. */
    GRANT_ANY_PROTOCOL = 1 << 1,    /* The connect rule says `tls: false`. */
    GRANT_CHECK_ADDRESSES = 1 << 2, /* Rules on address ranges apply: ask before dialling. */
    GRANT_APPROVED = 1 << 3,        /* By a person. */
};

struct frame_request {
    struct slice sandbox;    /* The listener's sandbox; empty on the shared listener. */
    struct slice token_hash; /* Empty if no token came: then `sandbox` or `link` says who asks. */
    enum request_path path;
    struct slice host; /* Canonical: the one that the gateway would dial. */
    uint16_t port;
    struct slice provider, method;
    struct slice target;     /* Below the provider's prefix, as sent, without the query. */
    struct slice normalised; /* The same with escapes decoded and slashes merged. */
    struct slice query;      /* For rules and approvers. Never logged. */

    /* Optional. */
    struct slice link; /* The address of a container, which stands for its token. */
    struct slice comm; /* Of the process that made a captured connection. */
    uint32_t pid;

    /* Only in EVALUATE and RESUME. */
    struct slice wants; /* As a struct want_list packs them. */
    enum request_part part;
    bool needs_model; /* The call runs one, whether or not it says which. */
    uint64_t reserve; /* The most tokens that it can cost. */
    uint64_t owed;    /* Those to charge if nothing more is heard of it. */
};

/* A lookup asks whether the name could be allowed on any port. Only a refusal gets a row. */
static inline bool frame_request_is_lookup(const struct frame_request *request)
{
    return request->path == PATH_CONNECT && request->port == 0;
}

/* Moves what the slices point to into `storage`, which has room for frame_request_len(). */
size_t frame_request_len(struct frame_request request);
void frame_request_keep(struct frame_request *request, char *storage);

struct frame_evaluate {
    uint64_t deadline;    /* Wall clock. Past it the gateway has refused, so the row must say so. */
    enum refusal refusal; /* Set if the gateway refuses by itself: the governor only records. */
    struct frame_request request;
};

struct frame_verdict {
    enum verdict verdict;
    enum refusal refusal;
    uint8_t grants;
    uint32_t retry_after; /* Seconds, for REFUSAL_RATE_LIMITED. */
    uint64_t seq;         /* Of its row; 0 without one. */
    struct slice ticket;  /* For vaultd, with a provider call that is allowed. */
    struct slice operator_name, company, tenant_user;
    struct slice message;                   /* For the runtime: the cause and the remedy. */
    struct slice tools_shown, tools_hidden; /* For an MCP server's list: a pattern on each line. */
};

/* A lease that an earlier connection opened, with the terms of its verdict. */
struct frame_resume {
    uint64_t seq;
    enum verdict verdict;
    uint8_t grants;
    struct slice company, tenant_user;
    struct slice addresses; /* Those that were permitted. */
    struct frame_request request;
};

struct frame_preview {
    uint64_t body_len;
    struct slice body_hash; /* SHA-256 of the whole body, which the gateway holds meanwhile. */
    struct slice start;     /* Its first FRAME_PREVIEW_MAX bytes. */
};

struct token_counts {
    uint64_t input, cache_reads, output; /* As reported. The input is without the cache reads. */
    uint64_t estimated;                  /* In place of what was not. */
};

static inline bool token_counts_any(const struct token_counts *counts)
{
    return counts->input || counts->cache_reads || counts->output || counts->estimated;
}

struct frame_outcome {
    uint64_t seq;
    uint16_t status;      /* 0 if the client got no head. */
    enum refusal refusal; /* Set if the gateway refused or failed after the verdict. */
    bool sent;            /* Some of the request went upstream. */
    bool complete;        /* The reply was read to its end. */
    uint64_t request_bytes, response_bytes, duration;
    struct slice model;
    struct token_counts tokens; /* All that it has reported, to whichever governor. */
    bool is_lost; /* Never in a frame: the governor has made it up, without figures. */
};

/* Refusals made while the governor was away, or with no request to ask about. Not answered. */
struct frame_refused {
    uint64_t time, count;
    enum refusal refusal;
    struct frame_request request;
};

/* Many replies may report the same work, and it is charged once. */
enum charge_kind {
    CHARGE_PLAIN,
    CHARGE_BATCH,   /* The figures are the batch's totals so far. */
    CHARGE_ADVANCE, /* An estimate for a call that goes on in the background. */
    CHARGE_BALANCE, /* A stored call's totals. They count only if it has had an advance. */
};

/* What a call has cost since its last USAGE. It needs no lease, as the provider bills a call even
 * if the governor that allowed it is gone. Not answered. */
struct frame_usage {
    uint64_t seq;
    struct slice operator_name, provider, sandbox, model;
    enum charge_kind kind;
    struct slice id; /* The provider's, for a batch or a call that runs in the background. */
    struct token_counts tokens;
    uint64_t reserve; /* The most that the call can still cost. */
    uint64_t owed;    /* As in the request, on top of all that was reported. */
};

struct frame {
    enum frame_type type;
    uint64_t id;
    union {
        struct frame_evaluate evaluate;
        struct frame_verdict verdict;
        struct frame_preview preview;
        struct slice addresses; /* 16 bytes each; IPv4 is v4-mapped. */
        uint32_t permitted;     /* Bit i stands for address i. */
        enum refusal revoke;
        struct frame_outcome outcome;
        struct frame_refused refused;
        struct frame_usage usage;
        struct frame_resume resume;
        struct slice handover; /* REFUSED, USAGE and OUTCOME frames. Its id makes it count once. */
        bool stored;           /* In the RECEIPT for a handover. */
    };
};

/* As the audit log spells them. PATH_NONE is empty. */
const char *request_path_name(enum request_path path);
const char *verdict_name(enum verdict verdict);

void frame_encode(struct buffer *out, const struct frame *frame);

/* Gives the bytes that the first frame took, 0 if it is not whole yet, -EPROTONOSUPPORT for
 * another version, or -EBADMSG. The frame's slices point into `bytes`. */
long frame_decode(struct slice bytes, struct frame *frame);
