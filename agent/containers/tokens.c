#include "agent/containers/tokens.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/state/container_tokens.h"

#define UNKNOWN_TOKEN_PAUSE (5 * SECOND)

struct sent_revocation {
    struct agent *agent;
    char *record_path;
};

/* The host's own governor does not know the stack's tokens. Their records wait for the stack's. */
static void on_revoked(const struct peer_answer *answer, void *context)
{
    AUTO(free) struct sent_revocation *revocation = context;
    AUTO(free) char *path = revocation->record_path;
    struct containers *containers = &revocation->agent->containers;

    containers->revocations_sent--;
    if (answer->status == 0)
        unlink(path);
    else if (strcmp(answer->error.code, "not_found") == 0)
        containers->next_revocations = clock_monotonic() + UNKNOWN_TOKEN_PAUSE;
}

void containers_revoke_orphaned_tokens(struct agent *agent)
{
    if (agent->containers.revocations_sent > 0 ||
        clock_monotonic() < agent->containers.next_revocations)
        return;

    AUTO(json_decref) json_t *records = container_tokens_list(&agent->layout);
    json_t *record;
    size_t index;

    json_array_foreach(records, index, record) {
        if (!container_token_is_orphaned(record))
            continue;

        struct sent_revocation *revocation = NEW(struct sent_revocation);
        *revocation = (struct sent_revocation){agent, xstrdup(json_text_at(record, "path"))};
        agent->containers.revocations_sent++;

        int r = peer_call(&agent->governor, "token.revoke", container_token_revocation(record),
                          NULL, on_revoked, revocation);
        if (r < 0)
            on_revoked(&(struct peer_answer){r}, revocation);
    }
}
