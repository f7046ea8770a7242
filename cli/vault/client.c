#include "cli/vault/client.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/base/admin.h"
#include "cli/base/process.h"
#include "common/base/clock.h"
#include "common/keys/root.h"

/* A call may wait for a slow TPM, or for every entry to be rewrapped. */
#define PATIENCE (2 * MINUTE)

void vault_guard_process(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    secret_wipe_json();
}

static int spawn_private(struct vault_client *client, const struct layout *layout)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return error_set(client->error, errno, "cannot make a socket pair: %m");
    client->rpc =
        (struct rpc_client){.channel.fd = ends[0], .in.sensitive = true, .peer = "vaultd"};

    AUTO(close) int theirs = ends[1];
    return process_stand_in(layout, SERVICE_VAULTD, "--private", theirs, &client->private_pid,
                            client->error);
}

static int connect_once(struct vault_client *client, const struct layout *layout)
{
    int r = rpc_connect(&client->rpc, layout, SERVICE_VAULTD, client->error);

    if (r == -ECONNREFUSED)
        r = spawn_private(client, layout);
    client->rpc.timeout = PATIENCE;
    return r < 0 ? r : vault_call(client, "health", NULL, NULL);
}

int vault_connect(struct vault_client *client, struct invocation *call, bool enrolling)
{
    AUTO(free) char *database = vault_database_path(&call->layout);
    uint64_t deadline = clock_monotonic() + PATIENCE;

    vault_guard_process();
    client->layout = &call->layout;
    client->error = &call->error;
    if (!enrolling && access(database, F_OK) < 0)
        return error_set(&call->error, errno,
                         "there is no vault at %s: %m. Run `tower init`, or restore a backup.",
                         database);

    /* Another command may have its own vaultd, or the service may be starting or stopping. */
    for (;;) {
        int r = connect_once(client, &call->layout);
        bool passing = r == -EREMOTEIO ? strcmp(call->error.code, "busy") == 0
                                       : r == -ECONNRESET && !client->private_pid;

        if (!passing || clock_monotonic() > deadline)
            return r;
        vault_close(client);
        usleep(50 * MSEC);
    }
}

int vault_call(struct vault_client *client, const char *method, json_t *params, json_t **result)
{
    return rpc_call(&client->rpc, method, params, result, client->error);
}

int vault_change(struct vault_client *client, const char *method, json_t *params, json_t **result)
{
    json_object_set_new(params, "actor", json_string(admin_actor()));

    int r = vault_call(client, method, params, result);

    if (r == 0)
        admin_deliver_from_vault(client->layout, &client->rpc);
    return r;
}

int vault_fetch_rows(struct vault_client *client, const char *method, json_t **fetched)
{
    AUTO(json_decref) json_t *rows = json_array();
    AUTO(json_decref) json_t *first = NULL;

    for (bool more = true; more;) {
        AUTO(json_decref) json_t *page = NULL;
        json_t *last = json_array_get(rows, json_array_size(rows) - 1);
        int r = vault_call(client, method,
                           json_pack("{sO*,ss}", "after", last, "actor", admin_actor()), &page);

        if (r < 0)
            return r;
        if (!first)
            first = json_incref(page);
        if (!json_equal(json_object_get(first, "root_id"), json_object_get(page, "root_id")))
            return error_set(client->error, EAGAIN,
                             "the root key was rotated meanwhile; try again");
        json_array_extend(rows, json_object_get(page, "rows"));
        more = json_is_true(json_object_get(page, "more"));
    }
    *fetched = TAKE_PTR(rows);
    return 0;
}

void vault_close(struct vault_client *client)
{
    rpc_close(&client->rpc);
    if (client->private_pid)
        waitpid(client->private_pid, NULL, 0);
    client->private_pid = 0;
}
