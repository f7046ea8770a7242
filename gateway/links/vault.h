/* Calls vaultd's use(). Identical calls of one turn of the loop travel as one; a call that has been
 * sent takes on no one, so each request's credential is read after the request arrived. */
#pragma once

#include "gateway/links/credential.h"
#include "gateway/links/lease.h"
#include "gateway/shared/snapshot.h"

/* Zero it to begin with. */
struct vault_use {
    struct task *owner;
    bool waiting;
    LIST_ENTRY(vault_use) entry;

    /* The answer: a credential, or a refusal and its message. */
    struct credential *credential;
    enum refusal refusal;
    char *message;
};

void vault_link_start(const struct link_address *address);
void vault_link_stop(void);

/* Takes over `extra`: more parameters, or NULL. Wakes the owner when `waiting` has turned false. */
void vault_use_start(struct vault_use *use, struct task *owner, const struct route *route,
                     const struct identity *identity, json_t *extra);

void vault_use_release(struct vault_use *use);
