#include "panel/governor.h"

#include "common/base/clock.h"

/* Less than the page's own, so that it can show the cause. */
#define PATIENCE (8 * SECOND)

int governor_call(const struct governor_contact *governor, const char *method, json_t *params,
                  json_t **result, struct error *error)
{
    AUTO(rpc_close) struct rpc_client client = RPC_CLIENT_CLOSED;
    AUTO(json_decref) json_t *owned = params;
    int status = governor->address
                     ? rpc_connect_tcp(&client, governor->address, &governor->key, error)
                     : rpc_connect(&client, governor->layout, SERVICE_GOVERNOR, error);

    if (status < 0)
        return status;
    client.timeout = PATIENCE;
    return rpc_call(&client, method, TAKE_PTR(owned), result, error);
}
