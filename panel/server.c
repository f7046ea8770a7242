#include "panel/server.h"

#include <microhttpd.h>

#include "common/base/memory.h"
#include "panel/assets.h"

#define API_PREFIX "/api/"
#define MAX_BODY 4096
#define MAX_CONNECTIONS 128U
#define IDLE_SECONDS 30U

DEFINE_AUTO(struct MHD_Response *, MHD_destroy_response)

#define BASE_POLICY                                                                                \
    "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "

static const char page_policy[] =
    BASE_POLICY "script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
                "require-trusted-types-for 'script'";

/* That page is fixed text, and may fetch no style sheet. */
static const char signed_out_policy[] = BASE_POLICY "style-src 'unsafe-inline'";

static const char *const always_sent[][2] = {
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

struct panel_request {
    const struct server *server;
    struct MHD_Connection *connection;
    const char *method, *path;
    const struct api_route *route; /* Set once a call to the API has been admitted. */
    struct buffer body;
};

static const char *value_of(const struct panel_request *request, enum MHD_ValueKind kind,
                            const char *name)
{
    return MHD_lookup_connection_value(request->connection, kind, name);
}

static enum MHD_Result respond(const struct panel_request *request, unsigned status,
                               const char *type, struct slice body, const char *cookie)
{
    AUTO(MHD_destroy_response)
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, (void *)body.ptr, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Content-Security-Policy",
                            status == MHD_HTTP_UNAUTHORIZED ? signed_out_policy : page_policy);
    for (size_t i = 0; i < ARRAY_LEN(always_sent); i++)
        MHD_add_response_header(response, always_sent[i][0], always_sent[i][1]);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer realm=\"tower\"");
    if (cookie)
        MHD_add_response_header(response, "Set-Cookie", cookie);
    return MHD_queue_response(request->connection, status, response);
}

/* Takes over `value`. */
static enum MHD_Result respond_json(const struct panel_request *request, unsigned status,
                                    json_t *value)
{
    AUTO(buffer_release) struct buffer text = {0};

    json_append(&text, value);
    json_decref(value);
    return respond(request, status, "application/json", buffer_slice(&text), NULL);
}

static enum MHD_Result respond_asset(const struct panel_request *request, unsigned status,
                                     const struct asset *asset, const char *cookie)
{
    return respond(request, status, asset->type,
                   (struct slice){asset->start, asset->end - asset->start}, cookie);
}

static enum MHD_Result refuse(const struct panel_request *request, unsigned status,
                              const char *code, const char *message)
{
    return respond_json(request, status, api_error(code, message));
}

static bool is_read(const struct panel_request *request)
{
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
}

static enum MHD_Result serve_page(const struct panel_request *request)
{
    const struct server *server = request->server;
    const struct access *access = &server->access;
    const struct asset *asset = asset_find(request->path);
    const char *key = value_of(request, MHD_GET_ARGUMENT_KIND, "key");
    const char *cookie = value_of(request, MHD_COOKIE_KIND, server->cookie_name);
    AUTO(free) char *new_cookie = NULL;

    if (!(key ? secret_matches(access->key, key) : secret_matches(access->cookie, cookie)))
        return respond_asset(request, MHD_HTTP_UNAUTHORIZED, asset_signed_out(), NULL);
    if (!asset)
        return refuse(request, MHD_HTTP_NOT_FOUND, "not_found", "There is no such page.");
    if (!is_read(request))
        return refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "bad_method", "Use GET.");
    if (key) /* Lax, so that a link from elsewhere opens. The cookie gives no data. */
        new_cookie = xasprintf("%s=%s; Path=/; HttpOnly; SameSite=Lax%s", server->cookie_name,
                               access->cookie->bytes, access->public_url.tls ? "; Secure" : "");
    return respond_asset(request, MHD_HTTP_OK, asset, new_cookie);
}

/* On the head alone, so that no body is read for a stranger. */
static enum MHD_Result admit(struct panel_request *request)
{
    const struct access *access = &request->server->access;
    const char *host = value_of(request, MHD_HEADER_KIND, "Host");
    const char *length = value_of(request, MHD_HEADER_KIND, "Content-Length");
    uint64_t ignored;

    if (!access_host_is_ours(access, host))
        return refuse(request, MHD_HTTP_FORBIDDEN, "bad_host",
                      "Open the panel by its address, or give its name with --public-url.");
    if (!access_origin_is_ours(access, value_of(request, MHD_HEADER_KIND, "Origin"), host))
        return refuse(request, MHD_HTTP_FORBIDDEN, "bad_origin", "Only the panel's page may ask.");
    if (!slice_starts_with(slice_of(request->path), SLICE(API_PREFIX)))
        return serve_page(request);
    if (!access_bearer_matches(access, value_of(request, MHD_HEADER_KIND, "Authorization")))
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "signed_out",
                      "Open the URL that `tower panel` printed.");

    const struct api_route *route = api_route(request->path + strlen(API_PREFIX));
    if (!route)
        return refuse(request, MHD_HTTP_NOT_FOUND, "not_found", "There is no such call.");
    if (route_changes(route) ? strcmp(request->method, "POST") != 0 : !is_read(request))
        return refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "bad_method",
                      route_changes(route) ? "Use POST." : "Use GET.");
    if (length && text_parse_uint(slice_of(length), MAX_BODY, &ignored) < 0)
        return refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "too_large", "The limit is 4 KiB.");
    request->route = route;
    return MHD_YES;
}

/* Text that is not UTF-8 becomes null, which no field takes. */
static enum MHD_Result add_argument(void *fields, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    json_t *text = json_string(value);

    (void)kind;
    json_object_set_new_nocheck(fields, name, text ? text : json_null());
    return MHD_YES;
}

static enum MHD_Result call_api(struct panel_request *request)
{
    struct slice body = buffer_slice(&request->body);
    AUTO(json_decref) json_t *fields = NULL;
    json_t *reply;

    if (route_changes(request->route)) {
        fields = json_loadb(body.ptr, body.len, JSON_REJECT_DUPLICATES, NULL);
    } else {
        fields = json_object();
        MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_argument, fields);
    }
    unsigned status = api_call(&request->server->api, request->route, fields, &reply);
    return respond_json(request, status, reply);
}

/* Called for the head, for each piece of the body, and at the end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_len, void **state)
{
    struct panel_request *request = *state;

    (void)version;
    if (!request) {
        *state = request = NEW(struct panel_request);
        *request = (struct panel_request){server, connection, method, path};
        return admit(request);
    }
    if (!request->route || buffer_len(&request->body) + *piece_len > MAX_BODY)
        return MHD_NO;
    if (*piece_len == 0)
        return call_api(request);
    buffer_append(&request->body, (struct slice){piece, *piece_len});
    *piece_len = 0;
    return MHD_YES;
}

static void on_finished(void *unused, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode why)
{
    AUTO(free) struct panel_request *request = TAKE_PTR(*state);

    (void)unused, (void)connection, (void)why;
    if (request)
        buffer_release(&request->body);
}

int server_start(struct server *server, struct error *error)
{
    /* Two panels on one host share a cookie jar. */
    snprintf(server->cookie_name, sizeof(server->cookie_name), "tower-%.8s",
             server->access.cookie->bytes);
    server->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                             MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET,
                         0, NULL, NULL, on_request, server, MHD_OPTION_CONNECTION_LIMIT,
                         MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                         MHD_OPTION_NOTIFY_COMPLETED, on_finished, NULL, MHD_OPTION_END);
    return server->daemon ? 0 : error_set(error, errno, "cannot start the web server: %m");
}

void server_adopt(void *server, int connection)
{
    union socket_address peer = {0};
    socklen_t len = sizeof(peer);

    getpeername(connection, &peer.any, &len);
    MHD_add_connection(((struct server *)server)->daemon, connection, &peer.any, len);
}

void server_stop(struct server *server)
{
    if (server->daemon)
        MHD_stop_daemon(TAKE_PTR(server->daemon));
}
