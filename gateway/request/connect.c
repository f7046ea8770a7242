/* CONNECT, up to the moment at which it is a tunnel:
 *
 *   dial -> 200 -> read the opening -+-> a ClientHello for the host that was allowed -> a tunnel
 *                                    +-> an HTTP request for that host -> served like a proxied one
 *
 * The name matters because one address may serve many sites. No byte moves either way before it has
 * been checked. A captured connection needs no 200, so it is dialled only after its opening. */
#include "common/base/memory.h"
#include "common/config/rule.h"
#include "gateway/http/client_hello.h"
#include "gateway/request/request.h"
#include "gateway/request/tunnel.h"

static enum step open_tunnel(struct request *request)
{
    enum step step;

    if (!request_dial(request, &step))
        return step;
    request->client->may_not_speak_http = false;
    request->client->tunnel = tunnel_new(request);
    return STEP_KEEP;
}

/* The client reads the head again, as a request, and that has this one's verdict. A tunnel through
 * an upstream proxy must not be taken for a connection to the proxy, which is sent its password. */
static enum step serve_as_http(struct request *request)
{
    struct client *client = request->client;
    const struct routing *routing = &request->routing;
    struct site *site = client->site = client->site ?: NEW(struct site);

    site->host = routing->target.host;
    site->port = routing->target.port;
    site->serves_http = true;
    site->has_token = routing->asked.token_hash.len > 0;
    memcpy(site->token_hash, routing->token_hash, sizeof(site->token_hash));
    site->lease = TAKE_PTR(request->lease);
    if (destination_is_proxied(&request->destination))
        connection_free(TAKE_PTR(request->upstream));
    site->upstream = TAKE_PTR(request->upstream);
    client->may_not_speak_http = false;
    return STEP_KEEP;
}

/* Each gives 1 if the bytes open so for the host, 0 if more must come, or a negative errno. */
static int opens_with_hello(struct slice bytes, const struct http_target *to)
{
    struct client_hello hello;
    int status = client_hello_parse(bytes, &hello);

    if (status <= 0)
        return status;
    /* RFC 6066 section 3: a client that dials an address sends no name. */
    if (!hello.has_name)
        return to->host.family != AF_UNSPEC ? 1 : -EACCES;
    return host_is_same(&hello.name, &to->host) ? 1 : -EACCES;
}

/* A rule for the port of HTTPS is taken to promise TLS. */
static int opens_with_request(struct slice bytes, const struct http_target *to)
{
    struct http_target target;
    struct http_head head;
    long len = to->port == CONNECT_DEFAULT_PORT ? -EACCES : http_request_parse(bytes, 0, &head);

    if (len <= 0)
        return (int)len;
    return http_target_parse(&head, &target, &head.fault.reason) == 0 &&
                   route_stays_on(&target, &to->host)
               ? 1
               : -EACCES;
}

static enum step check_opening(struct request *request)
{
    struct stream *client = &request->client->stream;
    const struct http_target *to = &request->routing.target;
    int status = opens_with_hello(buffer_slice(&client->in), to);

    if (status > 0) {
        request->fixed_deadline = request->timed_out = false;
        timer_start(&request->client->timer, request_settings(request)->silence_timeout);
        return request_move(request, open_tunnel);
    }
    if (status < 0 && (status = opens_with_request(buffer_slice(&client->in), to)) > 0)
        return serve_as_http(request);
    if (status < 0 || request->timed_out)
        return request_fail(
            request, REFUSAL_SNI_MISMATCH, 0,
            "the connection is for %s, and opens with neither TLS nor HTTP for that "
            "host; another protocol needs `tls: false`",
            to->host.name);

    stream_flush(client); /* A failure comes back as the end of the input. */

    ssize_t count = stream_fill(client);

    if (count == -EAGAIN)
        return STEP_WAIT;
    if (count <= 0 && buffer_len(&client->in))
        return request_fail(request, REFUSAL_SNI_MISMATCH, 0, "not TLS");
    return count > 0 ? STEP_AGAIN : STEP_DROP;
}

enum step stage_connect(struct request *request)
{
    enum step step;

    if (!request->client->site) {
        if (!request_dial(request, &step))
            return step;
        buffer_append(stream_output(&request->client->stream),
                      SLICE("HTTP/1.1 200 Connection established\r\n\r\n"));
        request->replied = true;
        request->lease->outcome.status = 200;
    }
    if (request->lease->grants & GRANT_ANY_PROTOCOL)
        return request_move(request, open_tunnel);

    request->fixed_deadline = true;
    request->timed_out = false;
    timer_start(&request->client->timer, request_settings(request)->head_timeout);
    return request_move(request, check_opening);
}
