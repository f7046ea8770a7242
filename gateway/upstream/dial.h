/* Gets a connection to a destination that the governor has allowed.
 *
 *   resolve -> classify -> the governor's address rules -> connect -> CONNECT at a proxy -> TLS
 *
 * Only addresses that passed the checks are dialled, so a name cannot change its answer in between.
 * Behind a proxy it is the proxy's name that is resolved, and only a literal address is checked. */
#pragma once

#include "gateway/links/lease.h"
#include "gateway/shared/snapshot.h"
#include "gateway/upstream/connection.h"

/* What it points to must outlast the dial. */
struct destination {
    const struct snapshot *snapshot;
    const struct host *host;
    struct pool_key key;
    bool tls;
    X509_STORE *roots;
    bool tunnel;              /* Raw bytes, on a connection of their own. */
    bool direct;              /* Never through a proxy. */
    bool fresh;               /* Not from the pool. */
    struct held_lease *lease; /* Set if the governor wants to see the addresses. */
};

struct dial_failure {
    enum refusal refusal;
    struct error error;
};

bool destination_is_proxied(const struct destination *destination);

/* Plain HTTP is not tunnelled through a proxy, but handed to it in absolute form. */
bool destination_takes_absolute_form(const struct destination *destination);

/* Call it with `*dial` NULL at first, and again whenever `owner` is woken. Gives 0 and the
 * connection, -EAGAIN, or another negative errno and the failure. */
struct dial;
int dial_advance(struct dial **dial, const struct destination *destination, struct task *owner,
                 struct connection **connection, struct dial_failure *failure);

/* Only needed to give up after -EAGAIN. Takes NULL. */
void dial_free(struct dial *dial);
