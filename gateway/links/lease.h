/* Asks the governor, and keeps its answer for as long as it holds. common/wire/frame.h has the
 * protocol.
 *
 *   ASKING ---> PENDING ---> WAITING ---> GRANTED   for a person, and for room in the budget
 *      |           |            |            |
 *      +-----------+------------+------------+---> REFUSED   denied, revoked, late, or no governor
 *
 * Each change wakes the lease's owner. Nothing is remembered from one lease to the next. One that
 * is GRANTED outlives its connection, for GOVERNOR_AWAY_LIMIT, and is judged again on the next. */
#pragma once

#include "common/wire/frame.h"
#include "gateway/links/link.h"

enum lease_state { LEASE_ASKING, LEASE_PENDING, LEASE_WAITING, LEASE_GRANTED, LEASE_REFUSED };

/* Who a token turned out to be. */
struct identity {
    struct slice operator_name, company, tenant_user;
    struct slice key; /* All three, each with a NUL behind it. */
    struct slice ticket;
};

struct held_lease {
    struct timer timer; /* Its task is the owner. */
    enum lease_state state;

    /* Once GRANTED. */
    bool synthetic;
    uint8_t grants;
    struct identity identity;
    struct slice tools_shown, tools_hidden;
    bool addresses_answered;
    uint32_t permitted;

    /* Once REFUSED. */
    enum refusal refusal;
    uint32_t retry_after;
    struct slice message;

    struct frame_outcome outcome; /* For the owner to fill. */
    char *model;                  /* NULL if the call has named none. */

    /* For lease.c. */
    uint64_t id; /* 0 once nothing more can come for it. */
    uint64_t began, seq, ticket_time;
    bool is_attached;   /* The governor knows it on the present connection. */
    bool is_unanswered; /* It has had no verdict, so the governor may not have logged it. */
    bool was_denied, is_renewing;
    enum refusal own_refusal;
    struct buffer addresses; /* Those asked about, and then those permitted. */
    char *text;              /* What the slices above point into. */
    struct frame_request request;
    char storage[];
};

/* With `own_refusal` the governor only records. */
struct held_lease *lease_open(struct task *owner, const struct frame_request *request,
                              enum refusal own_refusal, uint64_t timeout);

/* The one way to learn a verdict. Every failure and every timeout is LEASE_REFUSED. */
enum lease_state lease_poll(struct held_lease *lease);

void lease_preview(struct held_lease *lease, const struct frame_preview *preview);
void lease_ask_addresses(struct held_lease *lease, const struct in6_addr *addresses, size_t count);

/* If not, it asks for a new one, and wakes the owner when that has come. */
bool lease_has_fresh_ticket(struct held_lease *lease);

/* Takes the first model that `request` wants for the call's, unless it has one. */
void lease_name_model(struct held_lease *lease, const struct frame_request *request);

/* Adds the operator and the model. If the governor is away, the next one is told. */
void lease_report_usage(struct held_lease *lease, struct frame_usage usage);

/* Reports the outcome and frees the lease. Takes NULL. */
void lease_close(struct held_lease *lease);

/* For governor.c, on this thread's leases. */
bool leases_are_open(void);
void leases_take_frame(const struct frame *frame);
void leases_detach(void);
void leases_resume(void);
void leases_expire(void);

/* The gateway is stopping, so each outcome says that its request was cut. */
void leases_interrupt(void);
void leases_release(void);
