/* The vault's SQLite file: the root record, the entries, and audit rows that the governor does not
 * have yet. One file holds all, so that a change and its row are one transaction. */
#pragma once

#include "vaultd/entry.h"

struct vault_store;

int store_open(const char *path, struct vault_store **store, struct error *error);
void store_close(struct vault_store *store);
DEFINE_AUTO(struct vault_store *, store_close)

/* Changes whenever anyone writes to the file. Makes no system call. */
uint32_t store_change_count(const struct vault_store *store);

/* store_finish() commits if `status` is 0, else rolls back. It gives the final status. */
int store_begin(struct vault_store *store, struct error *error);
int store_finish(struct vault_store *store, int status, struct error *error);

/* The record is NULL before enrolment. */
int store_get_root(struct vault_store *store, json_t **record, struct error *error);
int store_put_root(struct vault_store *store, const json_t *record, struct error *error);

/* Each finds the row by the entry's tenant and ref. Without one, the error is -ENOENT. */
int store_get(struct vault_store *store, struct entry *entry, struct error *error);
int store_remove(struct vault_store *store, const struct entry *entry, struct error *error);
int store_put(struct vault_store *store, const struct entry *entry, struct error *error);

/* Entries wait in memory, to be put all at once. */
int store_stage(struct vault_store *store, const struct entry *entry, struct error *error);
int store_put_staged(struct vault_store *store, struct error *error);
void store_drop_staged(struct vault_store *store);

/* A queue. The first is NULL if it is empty. */
int store_add_audit_row(struct vault_store *store, const json_t *row, struct error *error);
int store_first_audit_row(struct vault_store *store, json_t **row, struct error *error);
int store_drop_first_audit_row(struct vault_store *store, struct error *error);

int store_count(struct vault_store *store, uint64_t *count, struct error *error);

/* Visits, in order, the entries behind `after` (NULL: all), until `visit` gives other than 0, which
 * is then the result. `visit` may put the entry back. */
int store_walk(struct vault_store *store, const struct entry *after,
               int (*visit)(struct entry *entry, void *context), void *context,
               struct error *error);
