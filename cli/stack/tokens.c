#include "cli/stack/tokens.h"

#include "cli/base/process.h"
#include "cli/stack/network.h"
#include "cli/stack/readiness.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/ipc/rpc.h"
#include "common/state/container_tokens.h"

/* A restarted Docker starts all containers at once. */
#define GOVERNOR_WAIT (30 * SECOND)

/* The host's own governor keeps other tokens, so its "not_found" would prove nothing. */
static int revoke_recorded(const struct layout *layout, const json_t *record, struct error *error)
{
    int r = rpc_call_once(layout, SERVICE_GOVERNOR, "token.revoke",
                          container_token_revocation(record), NULL, error);

    if (r < 0 &&
        (strcmp(error->code, "not_found") != 0 || readiness_on_host(layout, SERVICE_GOVERNOR)))
        return r;
    unlink(json_text_at(record, "path"));
    return 0;
}

/* `container` may be NULL, for all. */
static int revoke_matching(const struct layout *layout, const char *container, bool or_orphaned,
                           struct error *error)
{
    AUTO(json_decref) json_t *records = container_tokens_list(layout);
    json_t *record;
    size_t index;
    int failure = 0;

    json_array_foreach(records, index, record)
        if (!container || strcmp(container, json_text_at(record, "container")) == 0 ||
            (or_orphaned && container_token_is_orphaned(record)))
            failure = revoke_recorded(layout, record, error) ?: failure;
    return failure;
}

void tokens_revoke(const struct layout *layout, const char *container)
{
    struct error ignored;

    revoke_matching(layout, container, false, &ignored);
}

int tokens_revoke_leftovers(const struct layout *layout, struct error *error)
{
    return revoke_matching(layout, UNPINNED_CONTAINER, true, error);
}

/* An earlier token of this container must go now: once it runs, that one would look alive. */
static int create(const struct stack *stack, const char *container, json_t **made,
                  struct error *error)
{
    if (!readiness_await(stack->layout, SERVICE_GOVERNOR, GOVERNOR_WAIT))
        return error_set(error, ETIMEDOUT, "the governor is not ready. Run `tower stack up`.");

    int r = revoke_matching(stack->layout, container, true, error);
    if (r == 0)
        r = rpc_call_once(stack->layout, SERVICE_GOVERNOR, "token.create",
                          json_pack("{s:s,s:i,s:o}", "operator", stack->settings.operator_name,
                                    "ttl_seconds", 0, "actor", container_actor(container)),
                          made, error);
    return r < 0
               ? r
               : container_token_record(stack->layout, container, json_text_at(*made, "id"), error);
}

static int list_variables(const struct stack *stack, const char *token_file, struct buffer *out,
                          struct error *error)
{
    AUTO(free) char *tower = process_sibling("tower");
    struct address_text gateway = network_gateway(&stack->settings);
    const char *dir = stack->layout->dir;
    const char *const argv[] = {
        tower,        "env",          "--operator", stack->settings.operator_name, "--gateway",
        gateway.text, "--token-file", token_file,   dir ? "--dir" : NULL,          dir,
        NULL};

    return process_run(argv, out) == 0 ? 0 : error_set(error, EIO, "`tower env` failed");
}

int tokens_issue(const struct stack *stack, const char *container, uid_t uid,
                 struct key_handover *handover, const char **token_file, const char **env_file,
                 struct error *error)
{
    AUTO(buffer_release) struct buffer variables = {.sensitive = true};
    AUTO(json_decref) json_t *made = NULL;
    AUTO(close) int record = create(stack, container, &made, error);
    int r = record < 0 ? record : 0;

    if (r == 0)
        r = handover_add(handover, slice_of(json_text_at(made, "token")), uid, token_file, error);
    if (r == 0)
        r = list_variables(stack, *token_file, &variables, error);
    if (r == 0)
        r = handover_add(handover, buffer_slice(&variables), uid, env_file, error);
    if (r < 0)
        error_prefix(error, "cannot give the container a runtime token");
    return r < 0 ? r : TAKE_FD(record);
}

int tokens_link(const struct layout *layout, const char *container, const char *address,
                struct error *error)
{
    AUTO(json_decref) json_t *records = container_tokens_list(layout);
    json_t *record;
    size_t index;

    json_array_foreach(records, index, record)
        if (strcmp(container, json_text_at(record, "container")) == 0)
            return rpc_call_once(layout, SERVICE_GOVERNOR, "token.link",
                                 json_pack("{s:s,s:s,s:o}", "id", json_text_at(record, "id"),
                                           "address", address, "actor", container_actor(container)),
                                 NULL, error);
    return error_set(error, ENOENT, "the container has lost its token. Start it again.");
}
