#include "cli/audit/source.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "cli/base/process.h"
#include "common/base/clock.h"

#define ANSWER_TIMEOUT MINUTE /* Some filters have no index. */

int log_source_spawn(struct log_source *source, const struct layout *layout, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, errno, "cannot make a socket pair: %m");
    source->client = (struct rpc_client){
        .channel = {.fd = ends[0]}, .service = SERVICE_GOVERNOR, .timeout = ANSWER_TIMEOUT};
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    AUTO(close) int theirs = ends[1];
    return process_stand_in(layout, SERVICE_GOVERNOR, "--offline", theirs, &source->child, error);
}

static int open_source(struct log_source *source, const struct layout *layout, struct error *error)
{
    int status = rpc_connect(&source->client, layout, SERVICE_GOVERNOR, error);

    source->client.timeout = ANSWER_TIMEOUT;
    if (status != -ECONNREFUSED || geteuid() != 0 || source->needs_governor)
        return status;
    if (access(layout->state, F_OK) < 0)
        return error_set(error, errno, "no instance keeps its state in %s. Run `tower init`.",
                         layout->state);
    status = log_source_spawn(source, layout, error);
    return status < 0 ? status : rpc_call(&source->client, "offline.read", NULL, NULL, error);
}

static int call_once(struct log_source *source, const struct layout *layout, const char *method,
                     json_t *params, json_t **result, struct error *error)
{
    int status = source->client.channel.fd < 0 ? open_source(source, layout, error) : 0;

    if (status == 0)
        status = rpc_call(&source->client, method, json_incref(params), result, error);
    if (status < 0)
        log_source_close(source);
    return status;
}

int log_source_call(struct log_source *source, const struct layout *layout, const char *method,
                    json_t *params, json_t **result, struct error *error)
{
    AUTO(json_decref) json_t *owned = params;
    int status = call_once(source, layout, method, owned, result, error);

    if (status == -ECONNRESET || status == -EPIPE)
        status = call_once(source, layout, method, owned, result, error);
    return status;
}

void log_source_close(struct log_source *source)
{
    rpc_close(&source->client);
    if (source->child > 0)
        waitpid(source->child, NULL, 0);
    source->child = 0;
}
