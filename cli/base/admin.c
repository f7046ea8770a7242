#include "cli/base/admin.h"

#include <pwd.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

#define PATIENCE (3 * SECOND) /* The agent will see to what is left. */

const char *admin_actor(void)
{
    static char *actor;

    if (!actor) {
        const char *caller = getuid() == 0 ? getenv("SUDO_USER") : NULL;
        const struct passwd *self = getpwuid(getuid());
        AUTO(buffer_release) struct buffer name = {0};

        if (caller || self)
            text_escape(&name, slice_of(caller ? caller : self->pw_name));
        else
            buffer_printf(&name, "uid %u", getuid());
        actor = xstrdup(buffer_string(&name));
    }
    return actor;
}

int admin_commit(const struct layout *layout, const char *action, const char *subject,
                 const char *staged, const char *path, struct error *error)
{
    AUTO(intent_release) struct intent intent = INTENT_NONE;

    return intent_commit(&intent, layout, &(struct admin_action){admin_actor(), action, subject},
                         staged, path, error);
}

static bool connect_to(struct rpc_client *client, const struct layout *layout, enum service service)
{
    struct error ignored;
    int r = rpc_connect(client, layout, service, &ignored);

    client->timeout = PATIENCE;
    return r == 0;
}

static bool append(struct rpc_client *governor, json_t *row)
{
    struct error ignored;

    return row && rpc_call(governor, "audit.append", row, NULL, &ignored) == 0;
}

static void relay(struct rpc_client *vault, struct rpc_client *governor)
{
    AUTO(json_decref) json_t *answer = NULL;
    struct error ignored;

    for (bool more = true; more;) {
        json_t *params =
            json_pack("{s:s*}", "stored", json_text_at(json_object_get(answer, "row"), "batch"));

        json_decref(TAKE_PTR(answer));
        more = rpc_call(vault, "rows.next", params, &answer, &ignored) == 0 &&
               append(governor, json_incref(json_object_get(answer, "row")));
    }
}

void admin_deliver_from_vault(const struct layout *layout, struct rpc_client *vault)
{
    AUTO(rpc_close) struct rpc_client governor = RPC_CLIENT_CLOSED;

    if (connect_to(&governor, layout, SERVICE_GOVERNOR))
        relay(vault, &governor);
}

void admin_deliver(const struct layout *layout)
{
    AUTO(rpc_close) struct rpc_client governor = RPC_CLIENT_CLOSED, vault = RPC_CLIENT_CLOSED;
    AUTO(intent_release) struct intent intent = INTENT_NONE;

    if (!connect_to(&governor, layout, SERVICE_GOVERNOR))
        return;
    if (connect_to(&vault, layout, SERVICE_VAULTD))
        relay(&vault, &governor);
    while (append(&governor, intent_take_next(&intent, layout)) && unlink(intent.path) == 0)
        auto_intent_release(&intent);
}
