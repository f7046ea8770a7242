/* What a running vaultd holds, and its methods. docs/vault.md describes each call. */
#pragma once

#include "common/config/follower.h"
#include "common/host/layout.h"
#include "common/ipc/rpc_server.h"
#include "vaultd/replies.h"
#include "vaultd/store.h"
#include "vaultd/ticket_desk.h"

#define VAULT_MAX_MESSAGE ((size_t)256 * 1024)

struct vault {
    struct layout layout;
    sd_event *loop;
    struct vault_store *store;
    json_t *record;      /* NULL before enrolment. */
    struct secret *root; /* NULL while sealed. */
    struct error why_sealed;
    uid_t admin_uid;
    struct config_follower *follower; /* NULL in a private vaultd. */
    struct ticket_desk tickets;
    struct replies replies;

    uint64_t changes;                /* Since the start. */
    const struct rpc_peer *exporter; /* Its export has a row already. */
    struct import {
        const struct rpc_peer *peer; /* NULL if none is under way. */
        uint64_t changes_before, count;
    } import;
};

extern const struct rpc_method vault_methods[];

/* Takes the settings of the configuration in force, now and whenever it changes. */
int vault_follow_config(struct vault *vault, struct error *error);

/* Writes the file at vault_source_path(), unless it is right already. */
void vault_publish_source(const struct vault *vault);

/* The error "sealed", with the cause, unless the root key is at hand. */
int require_root(struct rpc_call *call);

/* Sets the entry's tenant and ref from the call's `ctx` and `ref`. */
int name_entry(struct rpc_call *call, struct entry *entry);

/* changes.c. The end commits with a row if `status` is 0, else rolls back; it gives the result. */
int change_begin(struct rpc_call *call);
int change_end(struct rpc_call *call, int status, const char *action, const char *subject);
bool is_by_root(const struct rpc_call *call); /* Then its word on who asked is taken. */
int handle_rows_next(struct rpc_call *call);

/* use.c */
int handle_use(struct rpc_call *call);
bool answer_repeated_use(void *vault, enum role role, struct slice line, struct buffer *out);

/* data_keys.c */
int handle_generate_data_key(struct rpc_call *call);
int handle_decrypt_data_key(struct rpc_call *call);
int handle_re_encrypt(struct rpc_call *call);

/* secrets.c. The one way into the store: no value is bound to an injection that cannot send it. */
int bind_entry(struct rpc_call *call, struct entry *entry, struct slice value);
int end_change_of_rows(struct rpc_call *call, int status, const char *action, uint64_t count);
int handle_secret_set(struct rpc_call *call);
int handle_secret_bind(struct rpc_call *call);
int handle_secret_remove(struct rpc_call *call);
int handle_secret_list(struct rpc_call *call);
int handle_secret_export(struct rpc_call *call);

/* import.c */
int handle_secret_import(struct rpc_call *call);
void import_abandon(struct vault *vault, const struct rpc_peer *peer);

/* root_key.c */
int handle_health(struct rpc_call *call);
int handle_status(struct rpc_call *call);
int handle_root_record(struct rpc_call *call);
int handle_root_unseal(struct rpc_call *call);
int handle_root_replace(struct rpc_call *call);
