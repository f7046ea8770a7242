#include "sandbox/call.h"

#define MAX_REQUEST (64 * 1024)

void call_open(struct call *call, int fd)
{
    *call = (struct call){.line = rpc_client_of("the caller", fd)};
    call->line.max_message = MAX_REQUEST;
}

int call_read(struct call *call, const char *method)
{
    json_decref(TAKE_PTR(call->request));
    fd_list_close(&call->fds);

    int r = rpc_receive(&call->line, &call->request, &call->fds);
    if (r < 0)
        return error_set_code(&call->error, -r, "bad_request", "cannot read the request: %m");
    call->params = json_object_get(call->request, "params");
    call->method = json_text_at(call->request, "method") ?: "";
    if (method && strcmp(call->method, method) != 0)
        return error_set_code(&call->error, EPROTO, "bad_request", "%s must come next", method);
    return 0;
}

static void reply(struct call *call, const char *key, json_t *value, const struct fd_list *fds)
{
    AUTO(json_decref)
    json_t *message =
        json_pack("{s:O?,s:o}", "id", json_object_get(call->request, "id"), key, value);

    rpc_send(&call->line, message, fds);
}

void call_answer(struct call *call, json_t *result, const struct fd_list *fds)
{
    reply(call, "result", result ?: json_object(), fds);
}

void call_refuse(struct call *call)
{
    const struct error *error = &call->error;

    reply(call, "error",
          json_pack("{s:s,s:o}", "code", *error->code ? error->code : "failed", "message",
                    text_to_json(slice_of(error->message))),
          NULL);
}

void call_close(struct call *call)
{
    json_decref(TAKE_PTR(call->request));
    fd_list_close(&call->fds);
    rpc_close(&call->line);
}
