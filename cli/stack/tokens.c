#include "cli/stack/tokens.h"

#include <dirent.h>

#include "cli/process.h"
#include "cli/stack/network.h"
#include "cli/stack/readiness.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/rpc.h"

/* A restarted Docker starts all containers at once. */
#define GOVERNOR_WAIT (30 * SECOND)

DEFINE_AUTO(DIR *, closedir)

static char *record_of(const struct layout *layout, const char *container)
{
    AUTO(free) char *folder = stack_path(layout, "tokens");

    return xasprintf("%s/%s", folder, container);
}

static json_t *actor_for(const char *container)
{
    return json_sprintf("container %.12s", container);
}

void tokens_revoke(const struct layout *layout, const char *container)
{
    AUTO(free) char *path = record_of(layout, container);
    AUTO(json_decref) json_t *record = json_load_file(path, 0, NULL);
    json_t *id = json_object_get(record, "id");
    struct error error = {0};

    if (!id)
        return;

    int r = rpc_call_once(layout, SERVICE_GOVERNOR, "token.revoke",
                          json_pack("{s:O,s:o}", "id", id, "actor", actor_for(container)), NULL,
                          &error);
    if (r == 0 || strcmp(error.code, "not_found") == 0)
        unlink(path);
}

void tokens_revoke_all(const struct layout *layout)
{
    AUTO(free) char *path = stack_path(layout, "tokens");
    AUTO(closedir) DIR *folder = opendir(path);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            tokens_revoke(layout, entry->d_name);
}

static int create(const struct stack *stack, const char *container, json_t **made,
                  struct error *error)
{
    AUTO(free) char *path = record_of(stack->layout, container);

    if (!readiness_await(stack->layout, SERVICE_GOVERNOR, GOVERNOR_WAIT))
        return error_set(error, ETIMEDOUT, "the governor is not ready. Run `tower stack up`.");
    tokens_revoke(stack->layout, container); /* Left by a crash. */

    int r = rpc_call_once(stack->layout, SERVICE_GOVERNOR, "token.create",
                          json_pack("{s:s,s:i,s:o}", "operator", stack->settings.operator_name,
                                    "ttl_seconds", 0, "actor", actor_for(container)),
                          made, error);
    if (r < 0)
        return r;

    AUTO(json_decref)
    json_t *record = json_pack("{s:i,s:O}", "version", 1, "id", json_object_get(*made, "id"));
    AUTO(free) char *text = json_dumps(record, 0);
    r = file_replace(path, slice_of(text), 0600);
    return r < 0 ? error_set(error, -r, "cannot write %s: %m", path) : 0;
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
                 struct handover *handover, const char **token_file, const char **env_file,
                 struct error *error)
{
    AUTO(buffer_release) struct buffer variables = {.sensitive = true};
    AUTO(json_decref) json_t *made = NULL;
    int r = create(stack, container, &made, error);

    if (r == 0)
        r = handover_add(handover, slice_of(json_text_at(made, "token")), uid, token_file, error);
    if (r == 0)
        r = list_variables(stack, *token_file, &variables, error);
    if (r == 0)
        r = handover_add(handover, buffer_slice(&variables), uid, env_file, error);
    if (r < 0)
        error_prefix(error, "cannot give the container a runtime token");
    return r;
}
