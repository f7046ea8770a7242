#include "common/config/provider_host.h"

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
