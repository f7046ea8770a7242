/* The governor as a child of `tower`, for when the service is stopped. The database is thus read by
 * the user who could have written it, and never by root.
 *
 * The first call says what the child is for, and is read before privileges are dropped:
 *
 *   offline.read                                 then the methods below, until the socket closes
 *   offline.transfer {url, password_file?, node?}  copies SQLite there; {rows, records} */

#include <fcntl.h>

#include "common/config/config.h"
#include "common/files/file.h"
#include "common/host/service.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/transfer.h"

DEFINE_AUTO(sd_event *, sd_event_unref)

struct offline_session {
    struct audit *audit;
    sd_event *loop;
};

#define FORWARD(name)                                                                              \
    static int name(struct rpc_call *call)                                                         \
    {                                                                                              \
        return audit_method_##name(((struct offline_session *)call->context)->audit, call);        \
    }
FORWARD(query)
FORWARD(refusals)
FORWARD(verify)
FORWARD(hosts)
FORWARD(run_report)

static const struct rpc_method methods[] = {
    {"audit.query", ROLE_ADMIN, query},   {"audit.refusals", ROLE_ADMIN, refusals},
    {"audit.verify", ROLE_ADMIN, verify}, {"host.list", ROLE_ADMIN, hosts},
    {"run.show", ROLE_ADMIN, run_report}, {0},
};

/* The caller sends no more until it has the answer, so nothing is read past the line. */
static json_t *read_first_call(void)
{
    AUTO(buffer_release) struct buffer line = {0};

    for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
        buffer_append(&line, (struct slice){&byte, 1});
    return json_loads(buffer_string(&line), JSON_REJECT_DUPLICATES, NULL);
}

/* Takes over `result`. Gives the exit status. */
static int answer_first_call(json_t *call, int status, json_t *result, const struct error *error)
{
    AUTO(json_decref) json_t *reply = json_pack("{s:O?}", "id", json_object_get(call, "id"));
    AUTO(json_decref) json_t *owned = result ?: json_object();
    AUTO(buffer_release) struct buffer line = {0};

    if (status < 0)
        json_object_set_new(reply, "error",
                            json_pack("{s:s, s:o}", "code", "failed", "message",
                                      text_to_json(slice_of(error->message))));
    else
        json_object_set(reply, "result", owned);
    json_append(&line, reply);
    buffer_append(&line, SLICE("\n"));
    return file_write_all(STDIN_FILENO, buffer_slice(&line)) < 0 || status < 0;
}

static int confine(const struct store *store, struct error *error)
{
    int status = service_drop_privileges(SERVICE_GOVERNOR, error);

    return status < 0 ? status : service_filter_syscalls(store_syscalls(store), error);
}

static int run_transfer(const struct layout *layout, json_t *call)
{
    AUTO(store_free) struct store *from = NULL;
    AUTO(store_free) struct store *to = NULL;
    struct store_config target = {0};
    struct error error;
    json_t *result = NULL;
    int status = 0;

    if (json_unpack(call, "{s:{s:s, s?s, s?s}}", "params", "url", &target.url, "password_file",
                    &target.password_file, "node", &target.node) < 0)
        status = error_set(&error, EINVAL, "offline.transfer needs a `url`.");
    if (status == 0)
        status = store_new(&(struct store_config){0}, layout, &from, &error);
    if (status == 0)
        status = store_new(&target, layout, &to, &error);
    if (status == 0)
        status = confine(to, &error);
    if (status == 0)
        status = transfer(from, to, &result, &error);
    return answer_first_call(call, status, result, &error);
}

static void on_close(void *context, struct rpc_peer *peer)
{
    (void)peer;
    sd_event_exit(((struct offline_session *)context)->loop, 0);
}

static int serve(struct offline_session *session)
{
    const struct rpc_options options = {
        .methods = methods, .context = session, .max_message = 1 << 20, .on_close = on_close};
    AUTO(rpc_server_free) struct rpc_server *server = rpc_server_new(session->loop, &options);
    struct channel channel = {.fd = STDIN_FILENO};
    bool failed = fcntl(channel.fd, F_SETFL, O_NONBLOCK) < 0 ||
                  rpc_server_adopt(server, channel, ROLE_ADMIN) < 0 ||
                  sd_event_loop(session->loop) < 0;

    inquiries_stop(session->audit);
    return failed;
}

static int run_reader(const struct layout *layout, json_t *call)
{
    AUTO(sd_event_unref) sd_event *loop = NULL;
    AUTO(config_free) struct config *config = NULL;
    AUTO(store_free) struct store *store = NULL;
    AUTO(audit_free) struct audit *audit = NULL;
    struct error error;
    int status = sd_event_new(&loop);

    if (status < 0)
        status = error_set(&error, -status, "Cannot make an event loop: %m");
    else
        status = config_load_applied(layout, &config, &error);
    if (status == 0)
        status = store_new(&config->store, layout, &store, &error);
    if (status == 0)
        status = audit_new(store, &config->audit, layout, &audit, &error);
    if (status == 0)
        status = confine(store, &error);
    if (status == 0)
        status = store_attach(store, loop, &error);
    if (status == 0)
        status = audit_attach(audit, &error);
    if (answer_first_call(call, status, NULL, &error) != 0 || status != 0)
        return EXIT_FAILURE;
    return serve(&(struct offline_session){audit, loop});
}

int audit_serve_offline(struct layout *layout)
{
    AUTO(json_decref) json_t *call = read_first_call();
    struct slice method = slice_of(json_text_at(call, "method"));
    struct error error;
    int status = service_prepare(SERVICE_GOVERNOR, layout, &error);

    if (status == 0 && slice_equal(method, SLICE("offline.read")))
        return run_reader(layout, call);
    if (status == 0 && slice_equal(method, SLICE("offline.transfer")))
        return run_transfer(layout, call);
    if (status == 0)
        status = error_set(&error, EINVAL, "--offline is for `tower` to use. Run `tower log`.");
    return answer_first_call(call, status, NULL, &error);
}
