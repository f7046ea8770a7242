/* A sandbox operator's call is read to its end and answered here. Nothing is resolved or dialled,
 * and vaultd is not asked. */
#include "common/base/memory.h"
#include "gateway/reply/synthetic.h"
#include "gateway/request/source.h"

static enum step answer(struct request *request)
{
    static const struct provider no_provider;
    const struct frame_request *asked = &request->routing.asked;
    const struct route *route = request->routing.route;
    const struct synthetic_reply *reply = synthetic_choose(
        route && route->provider ? route->provider : &no_provider,
        &(struct synthetic_request){asked->method,
                                    asked->normalised,
                                    asked->query,
                                    {request->probe->fields, request->probe->len}});
    struct buffer *out = stream_output(&request->client->stream);

    buffer_printf(out,
                  "HTTP/1.1 200 OK\r\nTower-Synthetic: true\r\nContent-Type: %s\r\n"
                  "Content-Length: %zu\r\n",
                  reply->content_type, reply->body.len);
    request_end_head(request, 200, true);
    if (!request_method_is(request, "HEAD")) {
        buffer_append(out, reply->body);
        request->lease->outcome.response_bytes = reply->body.len;
    }
    request->lease->outcome.complete = true;
    return request->keeps_connection ? STEP_KEEP : STEP_CLOSE;
}

static enum step decline_upgrade(struct request *request)
{
    buffer_append(stream_output(&request->client->stream),
                  SLICE("HTTP/1.1 426 Upgrade Required\r\nTower-Synthetic: true\r\n"
                        "Content-Length: 0\r\n"));
    request_end_head(request, 426, false);
    request->lease->outcome.complete = true;
    return STEP_CLOSE;
}

enum step stage_synthesise(struct request *request)
{
    struct slice data;

    /* Clients that can do without one fall back to HTTP at once on this status. */
    if (request->head->websocket)
        return decline_upgrade(request);
    if (!request->probe)
        request->probe = NEW(struct synthetic_probe);
    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        int status = source_peek(request, &data);

        if (status <= 0)
            return status ? source_stalled(request, status) : answer(request);
        synthetic_probe_feed(request->probe, data);
        source_consume(request, data);
    }
    return client_yield(request->client);
}
