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
                          const struct frame_request *request, const char *tower,
                          struct buffer *out)
{
    const struct provider *provider = provider_at_host(config, who, request->host, request->port);
    struct host host;

    put_subject(out, request);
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

void ruling_describe(const struct ruling *ruling, const struct config *config,
                     const struct operator_config *who, const struct frame_request *request,
                     bool for_admin, struct buffer *out)
{
    const char *profile = who->profile->name, *tower = for_admin ? "tower" : "sudo tower";

    switch (ruling->cause) {
    case CAUSE_DENY_RULE:
        put_subject(out, request);
        buffer_printf(out,
                      " is denied by the rule at line %u of tower.yaml. Only removing that "
                      "rule can allow it.",
                      ruling_rule(ruling)->line);
        break;
    case CAUSE_HOST_UNLISTED:
        describe_host(config, who, request, tower, out);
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
    case CAUSE_NONE:
        break;
    }
}
