/* Whatever the head says, a call with a credential goes to its own provider, by a path that cannot
 * climb out of the provider's, and the governor is asked about just that. */
#include "gateway/request/route.h"
#include "common/base/memory.h"
#include "common/net/url_path.h"
#include "tests/fuzz/property.h"

#define TOKEN "twr_abcdefghijklmnopqrstuvwxyz234567abcdefgh"

static const char configuration[] =
    "version: 1\n"
    "region_api: {url: 'https://region.test'}\n"
    "providers:\n"
    "  api: {url: 'https://api.test/base', inject: {header: Api-Key}}\n"
    "  deep: {url: 'https://api.test/base/deep', inject: {query: secret}}\n"
    "  Bot: {url: 'https://bot.test', inject: {path: '/bot{secret}'}}\n"
    "  github: {preset: github}\n";

static const struct snapshot *snapshot(void)
{
    static struct snapshot *made;
    struct config *config;
    struct error error;

    if (!made) {
        REQUIRE(config_parse("tower.yaml", slice_of(configuration), &config, &error) == 0);
        REQUIRE(snapshot_new(config, NULL, &made, &error) == 0);
    }
    return made;
}

static bool holds(struct slice text, const char *part)
{
    return text.len && memmem(text.ptr, text.len, part, strlen(part));
}

static void check_call(const struct routing *routing)
{
    const struct frame_request *asked = &routing->asked;
    const struct route *route = routing->route;
    AUTO(buffer_release) struct buffer storage = {0}, folded = {0}, closed = {0};
    struct slice normal;

    REQUIRE(slice_equal(asked->host, slice_of(route->upstream->url.host.name)));
    REQUIRE(asked->port == route->upstream->url.port);
    REQUIRE(slice_equal(asked->provider, slice_of(route->provider ? route->provider->name : "")));
    REQUIRE(asked->path == (route->provider ? PATH_PROVIDER : PATH_REGION));
    REQUIRE(!slice_equal(asked->method, SLICE("TRACE")));

    REQUIRE(routing->prefix.len + routing->path.len == routing->target.path.len);
    REQUIRE(slice_equal(asked->target, routing->path.len ? routing->path : SLICE("/")));
    REQUIRE(asked->target.ptr[0] == '/');
    REQUIRE(http_path_normalise(asked->target, buffer_reserve(&storage, asked->target.len), &normal,
                                &(const char *){0}) == 0);
    REQUIRE(slice_equal(normal, asked->normalised) && !holds(normal, TOKEN));

    buffer_printf(&closed, "%.*s/", SLICE_ARG(http_path_fold(normal, &folded)));
    REQUIRE(!holds(buffer_slice(&closed), "/../") && !holds(buffer_slice(&closed), "/./"));
    REQUIRE(route->provider || !slice_starts_with(buffer_slice(&closed), SLICE("/v1/vault/")) ||
            !holds(buffer_slice(&closed), "/reveal/"));
}

static bool check(struct slice input)
{
    AUTO(free) struct http_head *head = xmalloc(sizeof(*head));
    AUTO(free) struct routing *routing = NEW(struct routing);

    if (http_request_parse(input, 0, head) <= 0)
        return false;
    route_request(routing, head, snapshot(), &(struct route_context){.client_fd = -1});

    const struct frame_request *asked = &routing->asked;

    REQUIRE(asked->token_hash.len == (routing->token.len ? TOKEN_HASH_LEN : 0));
    REQUIRE(!routing->refusal == !routing->reason);
    REQUIRE(!holds(asked->provider, TOKEN));
    REQUIRE(!slice_equal(routing->token, SLICE(TOKEN)) || !holds(asked->query, TOKEN));
    if (routing->route && !routing->refusal) {
        check_call(routing);
    } else if (!routing->refusal) {
        REQUIRE(asked->path == PATH_CONNECT && routing->target.form != TARGET_ORIGIN);
        REQUIRE(slice_equal(asked->host, slice_of(routing->target.host.name)));
        REQUIRE(asked->port && asked->port == routing->target.port && !asked->provider.len);
    }
    route_release(routing);
    return !routing->refusal;
}

static void seed(seed_sink add)
{
    static const char *const starts[] = {
        "GET /proxy/api/items/a%20b//c?key=" TOKEN "&x=1",
        "GET /proxy/deep/x?secret=" TOKEN,
        "POST /proxy/Bot/bot" TOKEN "/send",
        "GET http://bot.gateway/bot" TOKEN,
        "GET http://api.test/base/deep/%2e./x",
        "POST /proxy/github/repos/a/b/releases/1/assets",
        "GET /v1/vault/a/reveal;x",
        "GET http://gateway/v1/x",
        "CONNECT [2001:db8::1]:443",
    };

    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        AUTO(free)
        char *head =
            xasprintf("%s HTTP/1.1\r\nHost: gateway\r\nApi-Key: " TOKEN "\r\n\r\n", starts[i]);

        add(slice_of(head));
    }
    seed_from_recordings(add, "curl8-*.http");
}

const struct property route_property = {seed, check};
