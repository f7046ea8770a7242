/* What a running vaultd holds, and its methods. docs/vault.md describes each call. */
#pragma once

#include "common/layout.h"
#include "common/rpc_server.h"
#include "vaultd/replies.h"
#include "vaultd/store.h"

#define VAULT_MAX_MESSAGE ((size_t)256 * 1024)

struct vault {
    struct layout layout;
    sd_event *loop;
    struct store *store;
    json_t *record;      /* NULL before enrolment. */
    struct secret *root; /* NULL while sealed. */
    struct error why_sealed;
    uid_t admin_uid;
    struct replies replies;
};

extern const struct rpc_method vault_methods[];

/* Takes the settings of the configuration in force. */
int vault_configure(struct vault *vault, struct error *error);

/* Writes the file at vault_source_path(), unless it is right already. */
void vault_publish_source(const struct vault *vault);

/* The error "sealed", with the cause, unless the root key is at hand. */
int require_root(struct rpc_call *call);

/* Sets the entry's tenant and ref from the call's `ctx` and `ref`. */
int name_entry(struct rpc_call *call, struct entry *entry);

/* use.c */
int handle_use(struct rpc_call *call);
bool answer_repeated_use(void *vault, enum role role, struct slice line, struct buffer *out);

/* data_keys.c */
int handle_generate_data_key(struct rpc_call *call);
int handle_decrypt_data_key(struct rpc_call *call);
int handle_re_encrypt(struct rpc_call *call);

/* secrets.c */
int handle_secret_set(struct rpc_call *call);
int handle_secret_bind(struct rpc_call *call);
int handle_secret_remove(struct rpc_call *call);
int handle_secret_list(struct rpc_call *call);
int handle_secret_export(struct rpc_call *call);
int handle_secret_import(struct rpc_call *call);

/* root_key.c */
int handle_health(struct rpc_call *call);
int handle_status(struct rpc_call *call);
int handle_root_record(struct rpc_call *call);
int handle_root_unseal(struct rpc_call *call);
int handle_root_replace(struct rpc_call *call);
