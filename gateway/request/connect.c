/* CONNECT, up to the moment at which it is a tunnel:
 *
 *   dial -> 200 -> read the ClientHello -> its name is the host that was allowed
 *
 * The name matters because one address may serve many sites. No byte moves either way before it has
 * been checked. */
#include "gateway/http/client_hello.h"
#include "gateway/request/request.h"
#include "gateway/request/tunnel.h"

static enum step open_tunnel(struct request *request)
{
    request->client->tunnel = tunnel_new(request);
    return STEP_KEEP;
}

static bool names_the_host(const struct client_hello *hello, const struct host *host)
{
    /* RFC 6066 section 3: a client that dials an address sends no name. */
    if (!hello->has_name)
        return host->family != AF_UNSPEC;
    return strcmp(hello->name.name, host->name) == 0;
}

static enum step check_hello(struct request *request)
{
    struct stream *client = &request->client->stream;
    struct client_hello hello;
    int status = client_hello_parse(buffer_slice(&client->in), &hello);

    if (status > 0 && names_the_host(&hello, &request->routing.target.host))
        return open_tunnel(request);
    if (status != 0 || request->timed_out)
        return request_fail(request, REFUSAL_SNI_MISMATCH, 0, "not TLS for this host");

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

    if (!request_dial(request, &step))
        return step;
    buffer_append(stream_output(&request->client->stream),
                  SLICE("HTTP/1.1 200 Connection established\r\n\r\n"));
    request->replied = true;
    request->lease->outcome.status = 200;
    if (request->lease->grants & GRANT_ANY_PROTOCOL)
        return open_tunnel(request);

    request->fixed_deadline = true;
    request->timed_out = false;
    timer_start(&request->client->timer, request_settings(request)->head_timeout);
    return request_move(request, check_hello);
}
