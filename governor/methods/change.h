/* What the methods for tokens, grants, approvals and usage share. */
#pragma once

#include "governor/state/governor.h"

/* Who is behind the call: the person on the socket, or else its `actor`, marked with the role
 * unless that is admin. To be freed. */
char *change_actor(const struct rpc_call *call);

/* The wall-clock time `ttl_seconds` from now, or 0 for a lifetime of 0, which has no end. */
int change_expiry(struct rpc_call *call, json_int_t ttl_seconds, uint64_t now, uint64_t *expires);

/* Stores the records and their rows in one transaction, and then answers with the result that the
 * handler has set. The first releases the records' values, and the last gives RPC_LATER. */
void change_begin(struct rpc_call *call, struct record *records, size_t count);
void change_add_row(struct rpc_call *call, const char *operator_name, const char *action,
                    const char *subject_format, ...) PRINTF_LIKE(4);
int change_end(struct rpc_call *call);

/* For the methods that read tokens, grants, approvals or usage from memory. */
int require_store(struct rpc_call *call);

/* For those that take access away, which need not wait for the store to be back. */
int require_records(struct rpc_call *call);

/* For a filter that found nothing, where a mistyped name must not pass for "none". NULL is fine. */
int require_operator(struct rpc_call *call, const char *name);

/* Orders objects by these NULL-ended string fields. */
void sort_by_fields(json_t *array, const char *const *fields);
