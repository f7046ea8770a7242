/* A change is committed with its audit row. vaultd can call nobody, so root fetches the rows. */
#include "common/base/memory.h"
#include "common/state/intent.h"
#include "vaultd/vault.h"

bool is_by_root(const struct rpc_call *call)
{
    const struct vault *vault = call->context;

    return call->caller.uid == 0 || !vault->follower;
}

int change_begin(struct rpc_call *call)
{
    const struct vault *vault = call->context;

    return store_begin(vault->store, &call->error);
}

int change_end(struct rpc_call *call, int status, const char *action, const char *subject)
{
    struct vault *vault = call->context;

    if (status == 0 && action) {
        AUTO(free) char *by_number = xasprintf("uid %u", call->caller.uid);
        const char *named = is_by_root(call) ? json_text_at(call->params, "actor") : NULL;
        AUTO(json_decref)
        json_t *row = admin_action_to_row(&(struct admin_action){
            named ?: by_number, action, subject, json_text_at(call->params, "operator")});

        status = store_add_audit_row(vault->store, row, &call->error);
    }
    status = store_finish(vault->store, status, &call->error);
    vault->changes += status == 0;
    return status;
}

/* `stored` names the row that was given last. Another reader may have reported it already. */
int handle_rows_next(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    struct slice stored = slice_of(json_text_at(call->params, "stored"));
    AUTO(json_decref) json_t *row = NULL;

    if (!is_by_root(call))
        return error_set_code(&call->error, EPERM, "forbidden",
                              "only root may take the audit rows");

    int r = store_first_audit_row(vault->store, &row, &call->error);

    if (row && slice_equal(stored, slice_of(json_text_at(row, "batch")))) {
        json_decref(TAKE_PTR(row));
        r = store_drop_first_audit_row(vault->store, &call->error)
                ?: store_first_audit_row(vault->store, &row, &call->error);
    }
    call->result = json_pack("{sO*}", "row", row);
    return r;
}
