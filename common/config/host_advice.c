#include "common/config/host_advice.h"

#include "common/base/text.h"
#include "common/net/address_class.h"

static bool is_at(const struct url *url, struct slice host, uint16_t port)
{
    return slice_equal(host, slice_of(url->host.name)) &&
           (port == 0 || port == url->port ||
            (port == HTTP_PORT && url->port == CONNECT_DEFAULT_PORT));
}

const struct provider *provider_at_host(const struct config *config,
                                        const struct operator_config *who, struct slice host,
                                        uint16_t port)
{
    const struct provider *found = NULL;

    for (size_t i = 0; i < config->provider_count; i++) {
        const struct provider *each = &config->providers[i];

        if (!is_at(&each->upstream.url, host, port) &&
            !(each->upload_calls.count && is_at(&each->uploads.url, host, port)))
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

bool host_is_plainly_private(const struct host *host)
{
    return class_of(host) == ADDRESS_PRIVATE;
}

/* FTP, SSH, SMTP, POP3, IMAP, LDAP, mail submission, SQL Server, MySQL, PostgreSQL, AMQP, Redis,
 * git, memcached and MongoDB. */
bool port_opens_without_tls(uint16_t port)
{
    static const uint16_t ports[] = {21,   22,   25,   110,  143,  389,   587,  1433,
                                     3306, 5432, 5672, 6379, 9418, 11211, 27017};

    for (size_t i = 0; i < ARRAY_LEN(ports); i++)
        if (ports[i] == port)
            return true;
    return false;
}

void host_advise_grant(struct buffer *out, const struct operator_config *who,
                       const struct host *host, uint16_t port, bool as_private)
{
    buffer_append(out, SLICE(" allow "));
    text_quote(out, host_port_format(host->name, port == CONNECT_DEFAULT_PORT ? 0 : port).text);
    buffer_printf(out, " --operator %s --for 1h%s%s", who->name,
                  as_private || host_is_plainly_private(host) ? " --private" : "",
                  port_opens_without_tls(port) ? " --no-tls" : "");
}
