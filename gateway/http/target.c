#include "gateway/http/target.h"

#include "common/base/cursor.h"

static int reject(const char **reason, const char *text)
{
    *reason = text;
    return -EBADMSG;
}

static bool is_authority_byte(uint8_t byte)
{
    return byte != '/' && byte != '?';
}

static void split_query(struct slice text, struct http_target *target)
{
    target->has_query = slice_cut(text, '?', &target->path, &target->query);
    if (target->path.len == 0) /* RFC 9112 §3.2.1 */
        target->path = SLICE("/");
}

static int parse_authority_form(struct slice text, struct http_target *target, const char **reason)
{
    target->form = TARGET_AUTHORITY;
    target->authority = text;
    if (host_port_parse(text, 0, &target->host, &target->port) < 0) /* RFC 9112 §3.2.3 */
        return reject(reason, "CONNECT takes a valid HOST:PORT");
    return 0;
}

static int parse_origin_form(const struct http_head *request, struct http_target *target,
                             const char **reason)
{
    target->form = TARGET_ORIGIN;
    target->authority = http_head_value(request, HEADER_HOST);
    target->port = HTTP_PORT;
    split_query(request->target, target);
    if (http_head_has(request, HEADER_HOST) && /* RFC 9112 §3.2 */
        host_port_parse(target->authority, HTTP_PORT, &target->host, &target->port) < 0)
        return reject(reason, "the Host header is not a valid HOST or HOST:PORT");
    return 0;
}

/* The Host header plays no part: RFC 9112 §3.2.2. */
static int parse_absolute_form(struct slice text, struct http_target *target, const char **reason)
{
    struct cursor in = cursor_of(text);

    if (slice_starts_with_nocase(text, SLICE("https://")))
        return reject(reason, "an https:// URL goes through CONNECT, or the provider's base URL");
    if (!slice_equal_nocase(cursor_take(&in, strlen("http://")), SLICE("http://")))
        return reject(reason, "the target is neither a path nor an http:// URL"); /* §3.2 */

    target->form = TARGET_ABSOLUTE;
    target->authority = cursor_span(&in, is_authority_byte);
    split_query(in.rest, target);
    /* RFC 9110 §4.2.1, and §4.2.4 for a user name */
    if (host_port_parse(target->authority, HTTP_PORT, &target->host, &target->port) < 0)
        return reject(reason, "the URL's host or port is not valid");
    return 0;
}

int http_target_parse(const struct http_head *request, struct http_target *target,
                      const char **reason)
{
    *target = (struct http_target){0};
    if (slice_equal(request->method, SLICE("CONNECT")))
        return parse_authority_form(request->target, target, reason);
    if (slice_starts_with(request->target, SLICE("/")))
        return parse_origin_form(request, target, reason);
    return parse_absolute_form(request->target, target, reason);
}
