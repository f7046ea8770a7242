/* What the gateway and the governor say to each other. docs/governor-protocol.md has the bytes.
 *
 *   gateway                               governor
 *   EVALUATE ----------------------------> decides, and appends the row
 *            <---------------------------- VERDICT
 *   PREVIEW -----------------------------> only after `pending`; a second VERDICT follows
 *   ADDRESSES ---------------------------> only after GRANT_CHECK_ADDRESSES
 *            <---------------------------- PERMITTED
 *            <---------------------------- REVOKE, at any time while the lease lasts
 *   OUTCOME -----------------------------> ends the lease
 *
 * Every verdict but `deny` opens a lease, known by the gateway's id for the request. Exactly one
 * OUTCOME ends it, also for a verdict that came too late. A lost connection ends them all. */
#pragma once

#include "common/buffer.h"
#include "common/clock.h"
#include "common/refusal.h"

#define FRAME_VERSION 1
#define FRAME_MAX ((size_t)256 * 1024)
#define FRAME_PREVIEW_MAX ((size_t)16 * 1024)
#define FRAME_BODY_HASH_LEN 32
#define FRAME_ADDRESS_LEN 16
#define FRAME_ADDRESSES_MAX 32
#define TOKEN_PREFIX "twr_"
#define TOKEN_HASH_LEN 32 /* SHA-256. The token itself never leaves the gateway. */

/* While it holds a lease the governor is never silent for longer than the interval. After the
 * limit the gateway takes it for lost, and closes what it had allowed. */
#define HEARTBEAT_INTERVAL (150 * MSEC)
#define HEARTBEAT_LIMIT (900 * MSEC)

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
};

enum grant {
    GRANT_PRIVATE = 1 << 0,         /* The connect rule says `private: true`. */
    GRANT_ANY_PROTOCOL = 1 << 1,    /* The connect rule says `tls: false`. */
    GRANT_CHECK_ADDRESSES = 1 << 2, /* Rules on address ranges apply: ask before dialling. */
};

struct frame_request {
    struct slice sandbox;    /* The listener's sandbox; empty on the shared listener. */
    struct slice token_hash; /* Empty if no token came. */
    enum request_path path;
    struct slice host; /* Canonical: the one that the gateway would dial. */
    uint16_t port;
    struct slice provider, method;
    struct slice target;     /* Below the provider's prefix, as sent, without the query. */
    struct slice normalised; /* The same with escapes decoded and slashes merged. */
    struct slice query;      /* For rules and approvers. Never logged. */
};

static inline bool frame_request_posts(const struct frame_request *request)
{
    return slice_equal_nocase(request->method, SLICE("POST"));
}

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
    struct slice operator_name, company, tenant_user;
    struct slice message; /* For the runtime: the cause and the remedy. */
};

struct frame_preview {
    uint64_t body_len;
    struct slice body_hash; /* SHA-256 of the whole body, which the gateway holds meanwhile. */
    struct slice start;     /* Its first FRAME_PREVIEW_MAX bytes. */
};

struct frame_outcome {
    uint16_t status;      /* 0 if the client got no head. */
    enum refusal refusal; /* Set if the gateway refused or failed after the verdict. */
    bool sent;            /* Some of the request went upstream. */
    bool complete;        /* The reply was read to its end. */
    bool usage_seen;
    uint64_t request_bytes, response_bytes, duration;
    uint64_t input_tokens, output_tokens;
};

/* Refusals made while the governor was away, from the gateway's spool. Not answered. */
struct frame_refused {
    uint64_t time, count;
    enum refusal refusal;
    struct frame_request request;
};

/* The outcome of a provider call whose lease ended with its connection. Not answered. */
struct frame_usage {
    struct slice operator_name, provider;
    bool posted; /* Its method was POST. */
    struct frame_outcome outcome;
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
    };
};

/* As the audit log spells them. PATH_NONE is empty. */
const char *request_path_name(enum request_path path);
const char *verdict_name(enum verdict verdict);

void frame_encode(struct buffer *out, const struct frame *frame);

/* Gives the bytes that the first frame took, 0 if it is not whole yet, -EPROTONOSUPPORT for
 * another version, or -EBADMSG. The frame's slices point into `bytes`. */
long frame_decode(struct slice bytes, struct frame *frame);
