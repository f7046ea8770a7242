#include "cli/runs/remedy.h"

#include "cli/base/advice.h"
#include "cli/base/output.h"
#include "common/config/host_advice.h"

#define TOWER(out, context, needs, ...)                                                            \
    ADVISE(out, (context)->layout, (context)->config, needs, __VA_ARGS__)

/* Ends advice that says what to change. */
static void then_reload(struct buffer *out, const struct summary_context *context)
{
    buffer_printf(out, " in %s, then run: ", context->layout->config);
    TOWER(out, context, NEEDS_ROOT, "reload");
}

static void advise_removal(struct buffer *out, const struct summary_context *context,
                           const char *rule)
{
    buffer_printf(out, "remove the rule that denies it, at %s", rule);
    then_reload(out, context);
}

static void advise_on_host(struct buffer *out, const struct summary_context *context,
                           const json_t *refusal)
{
    AUTO(buffer_release) struct buffer reload = {0};
    bool is_private = strcmp(text_at(refusal, "reason"), "private_address") == 0;
    bool is_plain = strcmp(text_at(refusal, "reason"), "sni_mismatch") == 0;
    uint16_t port = json_number_at(refusal, "port");
    struct host host;

    if (host_parse(slice_of(text_at(refusal, "host")), &host) < 0)
        return;

    const struct provider *provider =
        provider_at_host(context->config, context->who, slice_of(host.name), port);
    TOWER(&reload, context, NEEDS_ROOT, "reload");
    if (provider && *text_at(refusal, "fetched_by")) {
        buffer_printf(out, "have the client send the data itself, in place of its URL");
    } else if (provider) {
        provider_advise_route(out, context->who, provider, buffer_string(&reload));
    } else if (*text_at(refusal, "rule")) { /* A deny wins over a grant. */
        advise_removal(out, context, text_at(refusal, "rule"));
    } else if (flag_at(refusal, "by_address")) {
        buffer_printf(out, "remove the rule that denies its address");
        then_reload(out, context);
    } else if (host_is_grantable(&host)) {
        buffer_printf(out, "%s",
                      is_private ? "if it is meant to be private: "
                      : is_plain ? "if its protocol is not meant to start with TLS: "
                                 : "");
        TOWER(out, context, NEEDS_ADMIN, NULL);
        host_advise_grant(out, context->who, &host, port, is_private);
        buffer_printf(out, "%s", is_plain && !port_opens_without_tls(port) ? " --no-tls" : "");
    }
}

/* Gives false if no change to the configuration would help. */
static bool advise_change(struct buffer *out, const char *profile, const json_t *refusal)
{
    const char *reason = text_at(refusal, "reason");
    bool of_provider = *text_at(refusal, "provider");

    if (*text_at(refusal, "refused") && *text_at(refusal, text_at(refusal, "refused")))
        buffer_printf(out, "allow it under profiles.%s.providers, as `tower suggest` shows,",
                      profile);
    else if (strcmp(reason, "capability_denied") == 0 && of_provider)
        buffer_printf(out, "allow the call under profiles.%s.providers", profile);
    else if (strcmp(reason, "capability_denied") == 0)
        buffer_printf(out, "set profiles.%s.region_api", profile);
    else if (strcmp(reason, "unknown_route") == 0 && of_provider)
        buffer_printf(out, "check the name, or add it to `providers`");
    else if (strcmp(reason, "private_address") == 0)
        buffer_printf(out, "if it is meant to be private, give %s `private: true`",
                      of_provider ? "its provider" : "`region_api`");
    else if (strcmp(reason, "budget_exceeded") == 0)
        buffer_printf(out, "raise profiles.%s.limits.tokens_per_day", profile);
    else if (strcmp(reason, "rate_limited") == 0)
        buffer_printf(out, "raise profiles.%s.limits", profile);
    return buffer_len(out) > 0;
}

/* On the port of HTTPS, another name or protocol is no mistake to be put right. */
static bool a_grant_would_lift(const struct summary_context *context, const json_t *refusal)
{
    const char *reason = text_at(refusal, "reason");

    if (strcmp(text_at(refusal, "path"), "connect") != 0)
        return false;
    if (strcmp(reason, "sni_mismatch") == 0)
        return json_number_at(refusal, "port") != CONNECT_DEFAULT_PORT &&
               json_number_at(refusal, "port") != HTTP_PORT;
    return strcmp(reason, "private_address") == 0 ||
           (strcmp(reason, "approval_denied") == 0 && context->who->profile->ask);
}

void remedy_for_refusal(struct buffer *out, const struct summary_context *context,
                        const json_t *refusal)
{
    const char *reason = text_at(refusal, "reason");

    /* The host that the provider was to fetch from has a line of its own. */
    if (!context->who || strcmp(text_at(refusal, "refused"), "fetch") == 0)
        return;
    if (strcmp(reason, "host_not_allowed") == 0 || a_grant_would_lift(context, refusal))
        advise_on_host(out, context, refusal);
    else if (strcmp(reason, "capability_denied") == 0 && *text_at(refusal, "rule"))
        advise_removal(out, context, text_at(refusal, "rule"));
    else if (strcmp(reason, "credential_missing") == 0)
        TOWER(out, context, NEEDS_ROOT, "secret", "set", text_at(refusal, "provider"), "--operator",
              context->who->name);
    else if (strcmp(reason, "vault_unavailable") == 0)
        TOWER(out, context, NEEDS_ROOT, "vault", "status");
    else if (strcmp(reason, "invalid_token") == 0)
        buffer_printf(out, "have the client send $NAIVE_RUNTIME_TOKEN as its key");
    else if (advise_change(out, context->who->profile->name, refusal))
        then_reload(out, context);
}

void remedy_for_drop(struct buffer *out, const struct summary_context *context, const json_t *drop)
{
    AUTO(json_decref)
    json_t *refusal = json_pack("{s:s,s:I}", "host", text_at(drop, "address"), "port",
                                json_number_at(drop, "port"));
    AUTO(buffer_release) struct buffer advice = {0};

    if (strcmp(text_at(drop, "protocol"), "tcp") != 0)
        buffer_printf(out, "only TCP can leave, and only the run's own resolver answers lookups");
    else if (context->who && json_number_at(drop, "port"))
        advise_on_host(&advice, context, refusal);
    if (buffer_len(&advice))
        buffer_printf(out, "if you know that address: %s", buffer_string(&advice));
}

void remedy_for_limit(struct buffer *out, const struct summary_context *context,
                      const char *setting)
{
    if (!context->who)
        return;
    buffer_printf(out, "raise profiles.%s.limits.%s", context->who->profile->name, setting);
    then_reload(out, context);
}
