#include "gateway/reply/rewrite.h"

#include "common/base/cursor.h"

static bool is_authority_byte(uint8_t byte)
{
    return byte != '/' && byte != '?' && byte != '#';
}

static bool accept_nocase(struct cursor *in, struct slice expected)
{
    if (!slice_starts_with_nocase(in->rest, expected))
        return false;
    cursor_take(in, expected.len);
    return true;
}

/* Steps over the scheme and the authority (RFC 3986 §4.2), if they are the upstream's. */
static bool accept_origin(struct cursor *in, struct slice url, const struct url *upstream)
{
    struct host host;
    uint16_t port;

    *in = cursor_of(url);
    accept_nocase(in, upstream->tls ? SLICE("https:") : SLICE("http:"));
    return cursor_accept(in, SLICE("//")) &&
           host_port_parse(cursor_span(in, is_authority_byte), upstream->tls ? 443 : 80, &host,
                           &port) == 0 &&
           port == upstream->port && strcmp(host.name, upstream->host.name) == 0;
}

void rewrite_url(struct buffer *out, const struct rewrite *rewrite, struct slice url)
{
    struct cursor in = cursor_of(url);
    bool from_root = slice_starts_with(url, SLICE("/")) && !slice_starts_with(url, SLICE("//"));
    bool below = (from_root || accept_origin(&in, url, rewrite->upstream) ||
                  (rewrite->uploads && accept_origin(&in, url, rewrite->uploads))) &&
                 cursor_accept(&in, rewrite->upstream->path) &&
                 (in.rest.len == 0 || !is_authority_byte(in.rest.ptr[0]));

    if (!below) {
        buffer_append(out, url);
        return;
    }
    if (!from_root && rewrite->authority.len) {
        buffer_append(out, SLICE("http://"));
        buffer_append(out, rewrite->authority);
    }
    buffer_append(out, rewrite->prefix);
    if (rewrite->prefix.len == 0 && !slice_starts_with(in.rest, SLICE("/")))
        buffer_append(out, SLICE("/"));
    buffer_append(out, in.rest);
}

/* The length of the text before the next "<" that is not within quotes. */
static size_t until_link(struct slice text)
{
    bool quoted = false;
    size_t len = 0;

    for (; len < text.len && (quoted || text.ptr[len] != '<'); len++)
        if (text.ptr[len] == '"')
            quoted = !quoted;
        else if (quoted && text.ptr[len] == '\\' && len + 1 < text.len)
            len++;
    return len;
}

/* RFC 8288 §3: <URL>; rel="next", <URL>; rel="last" */
static void rewrite_links(struct buffer *out, const struct rewrite *rewrite, struct slice rest)
{
    while (rest.len) {
        struct slice url, before = slice_head(rest, until_link(rest) + 1);

        buffer_append(out, before);
        rest = slice_skip(rest, before.len);
        if (!slice_cut(rest, '>', &url, &rest)) {
            buffer_append(out, url);
            return;
        }
        rewrite_url(out, rewrite, url);
        buffer_append(out, SLICE(">"));
    }
}

void rewrite_value(struct buffer *out, const struct rewrite *rewrite,
                   const struct http_header *header)
{
    if (header->id == HEADER_LINK)
        rewrite_links(out, rewrite, header->value);
    else if (REWRITTEN_HEADERS & HEADER_BIT(header->id))
        rewrite_url(out, rewrite, header->value);
    else
        buffer_append(out, header->value);
}
