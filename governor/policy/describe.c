#include "governor/policy/policy.h"

#include "common/config/host_advice.h"

/* A path may be 64 KiB long, and a message is for reading. */
#define SHOWN_MAX 200
#define THEN_RELOAD " in tower.yaml, then run: sudo tower reload"

static void put_text(struct buffer *out, struct slice text)
{
    text_escape(out, slice_head(text, SHOWN_MAX));
    if (text.len > SHOWN_MAX)
        buffer_append(out, SLICE("..."));
}

static void put_endpoint(struct buffer *out, struct slice host, uint16_t port)
{
    char name[HOST_MAX + 1];

    snprintf(name, sizeof(name), "%.*s", SLICE_ARG(host));
    text_escape(out, slice_of(host_port_format(name, port).text));
}

static void put_subject(struct buffer *out, const struct frame_request *request)
{
    if (request->path == PATH_CONNECT) {
        put_endpoint(out, request->host, request->port);
        return;
    }
    put_text(out, request->method);
    buffer_append(out, SLICE(" "));
    put_text(out, request->target.len ? request->target : SLICE("/"));
    buffer_append(out, SLICE(" on provider "));
    put_text(out, request->provider);
}

static void describe_host(const struct config *config, const struct operator_config *who,
                          const struct frame_request *request, const char *tower, bool is_fetch,
                          struct buffer *out)
{
    const struct provider *provider = provider_at_host(config, who, request->host, request->port);
    struct host host;

    put_subject(out, request);
    if (provider && is_fetch) {
        buffer_printf(
            out,
            " is the host of provider %s, which is not for the connect list. Send the data itself.",
            provider->name);
        return;
    }
    if (provider) {
        buffer_printf(out,
                      " is the host of provider %s, and a tunnel would carry no key. Instead, ",
                      provider->name);
        provider_advise_route(out, who, provider, "sudo tower reload");
        return;
    }
    buffer_printf(out, " is not allowed for operator %s.", who->name);
    if (host_parse(request->host, &host) < 0 || !host_is_grantable(&host))
        return;
    buffer_printf(out, " To allow it, run on the host: %s", tower);
    host_advise_grant(out, who, &host, request->port, false);
}

static void describe_push(const struct operator_config *who, const struct frame_request *request,
                          struct buffer *out)
{
    const char *const endings[] = {"/info/refs", "/git-receive-pack", ".git"};
    struct slice repository = slice_skip(request->normalised, 1);

    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (slice_ends_with(repository, slice_of(endings[i])))
            repository.len -= strlen(endings[i]);
    buffer_printf(out, "operator %s may not push to ", who->name);
    put_text(out, repository);
    buffer_append(out, SLICE(". Add the repository to \"push\" in the rule for "));
    put_text(out, request->provider);
    buffer_printf(out, " under profiles.%s.providers" THEN_RELOAD, who->profile->name);
}

/* How a refusal speaks of each kind of want, and the key of a rule that would allow it. */
static const struct {
    const char *verb, *key;
} want_words[WANT_KINDS] = {
    [WANT_MODEL] = {"use the model", "models"},
    [WANT_SERVER_TOOL] = {"use the server-side tool", "server_tools"},
    [WANT_FETCH] = {"have the provider fetch from"},
    [WANT_TOOL] = {"call the tool", "tools"},
    [WANT_MCP_METHOD] = {"call the MCP method", "mcp_methods"},
    [WANT_BRANCH] = {"push to", "branches"},
    [WANT_DELETION] = {"delete", "branches"},
    [WANT_METHOD] = {"override the method with"},
};

static void describe_want(struct want want, const struct operator_config *who, struct buffer *out)
{
    if (want.name.len == 0) {
        buffer_append(out,
                      want.kind == WANT_FETCH
                          ? SLICE("the request has a URL for the provider to fetch that is not "
                                  "plain http:// or https://, so no rule can allow it. Send "
                                  "the data itself.")
                          : SLICE("the rules list models or server tools, and the request "
                                  "names none of them. Name the model in it."));
        return;
    }
    buffer_printf(out, "operator %s may not %s ", who->name, want_words[want.kind].verb);
    put_text(out, want.name);
    buffer_append(out, SLICE(": "));
}

static void advise_on_want(struct want want, const struct operator_config *who,
                           const struct frame_request *request, struct buffer *out)
{
    if (want.kind == WANT_SERVER_TOOL)
        buffer_append(out,
                      SLICE("it could reach hosts past the connect list. If you accept that, "));
    buffer_printf(out, "add %s \"%s\" in the rule for ",
                  want.kind == WANT_DELETION ? "delete: true beside a pattern for it under"
                                             : "it to",
                  want_words[want.kind].key);
    put_text(out, request->provider);
    buffer_printf(out, " under profiles.%s.providers" THEN_RELOAD, who->profile->name);
}

void ruling_describe(const struct ruling *ruling, const struct config *config,
                     const struct operator_config *who, const struct frame_request *request,
                     bool for_admin, struct buffer *out)
{
    const char *profile = who->profile->name, *tower = for_admin ? "tower" : "sudo tower";
    struct frame_request other = *request;
    struct host host;

    if (ruling->want.kind) {
        describe_want(ruling->want, who, out);
        if (ruling->want.name.len == 0)
            return;
    }
    if (ruling->want.kind == WANT_FETCH)
        policy_fetch_as_connect(request, ruling->want, &host, &other);
    if (ruling->want.kind == WANT_METHOD)
        other.method = ruling->want.name;
    request = &other;

    switch (ruling->cause) {
    case CAUSE_DENY_RULE:
        put_subject(out, request);
        buffer_printf(out,
                      " is denied by the rule at line %u of tower.yaml. Only removing that "
                      "rule can allow it.",
                      ruling_rule(ruling)->line);
        break;
    case CAUSE_HOST_UNLISTED:
        describe_host(config, who, request, tower, ruling->want.kind == WANT_FETCH, out);
        break;
    case CAUSE_REGION_UNLISTED:
        buffer_printf(out,
                      "operator %s may not call the region API. Set region_api: true under "
                      "profiles.%s" THEN_RELOAD,
                      who->name, profile);
        break;
    case CAUSE_PROVIDER_UNLISTED:
        buffer_printf(out, "operator %s may not call provider ", who->name);
        put_text(out, request->provider);
        buffer_printf(out, ". Add it to profiles.%s.providers" THEN_RELOAD, profile);
        break;
    case CAUSE_ROUTE_UNLISTED:
        put_subject(out, request);
        buffer_printf(out,
                      " matches no rule of profile %s in the %s environment. To get the rule to "
                      "add, run on the host: %s suggest --operator %s",
                      profile, who->environment, tower, who->name);
        break;
    case CAUSE_PUSH_UNLISTED:
        describe_push(who, request, out);
        break;
    case CAUSE_PATH_GUARDED:
        put_subject(out, request);
        buffer_printf(out,
                      " could give the runtime a credential, or a way past the connect list. To "
                      "allow it, name that path under \"paths\" in a rule of "
                      "profiles.%s.providers" THEN_RELOAD,
                      profile);
        break;
    case CAUSE_WANT_UNLISTED:
        advise_on_want(ruling->want, who, request, out);
        break;
    case CAUSE_NONE:
        break;
    }
}
