#include "common/config/host_advice.h"

#include "common/address_class.h"
#include "common/text.h"

#define HTTP_PORT 80

const struct provider *provider_at_host(const struct config *config,
                                        const struct operator_config *who, struct slice host,
                                        uint16_t port)
{
    const struct provider *found = NULL;

    for (size_t i = 0; i < config->provider_count; i++) {
        const struct provider *each = &config->providers[i];
        const struct url *url = &each->upstream.url;

        if (!slice_equal(host, slice_of(url->host.name)) ||
            (port != url->port && !(port == HTTP_PORT && url->port == CONNECT_DEFAULT_PORT)))
            continue;
        if (operator_has_provider(who, each))
            return each;
        found = found ?: each;
    }
    return found;
}

void provider_advise_route(struct buffer *out, const struct operator_config *who,
                           const struct provider *provider, const char *reload)
{
    if (!operator_has_provider(who, provider))
        buffer_printf(out, "add %s to profiles.%s.providers in tower.yaml, run `%s`, and ",
                      provider->name, who->profile->name, reload);
    buffer_printf(out,
                  "give the client the base URL $TOWER_GATEWAY/proxy/%s in place of %s, and the "
                  "key $NAIVE_RUNTIME_TOKEN",
                  provider->name, provider->upstream.spelled);
}

static enum address_class class_of(const struct host *host)
{
    if (host->family != AF_UNSPEC)
        return address_classify(&host->address, host->family);
    return strcmp(host->name, "localhost") == 0 ? ADDRESS_PRIVATE : ADDRESS_PUBLIC;
}

/* `tower allow` would take a leading dash for a flag. */
bool host_is_grantable(const struct host *host)
{
    return class_of(host) != ADDRESS_FORBIDDEN && *host->name != '-';
}

void host_advise_grant(struct buffer *out, const struct operator_config *who,
                       const struct host *host, uint16_t port, bool as_private)
{
    buffer_append(out, SLICE(" allow "));
    text_quote(out, host_port_format(host->name, port == CONNECT_DEFAULT_PORT ? 0 : port).text);
    buffer_printf(out, " --operator %s --for 1h%s%s", who->name,
                  as_private || class_of(host) == ADDRESS_PRIVATE ? " --private" : "",
                  port == SSH_PORT ? " --no-tls" : "");
}
