#include "cli/base/command.h"
#include "cli/services/apply.h"
#include <stdio.h>

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static int run_check(struct invocation *call)
{
    AUTO(config_free) struct config *config = NULL;
    int r = load_with_warnings(&call->layout, &config, &call->error);

    if (r < 0)
        return r;
    printf("%s is valid: %zu provider%s, %zu profile%s, %zu operator%s.\n", call->layout.config,
           config->provider_count, plural(config->provider_count), config->profile_count,
           plural(config->profile_count), config->operator_count, plural(config->operator_count));
    return 0;
}

COMMAND(check) = {
    .name = "check",
    .group = GROUP_SERVICES,
    .unprivileged = true,
    .summary = "Validate the configuration without applying it",
    .example = "tower check",
    .run = run_check,
};

static int run_reload(struct invocation *call)
{
    AUTO(config_free) struct config *config = NULL;
    int r = load_with_warnings(&call->layout, &config, &call->error);

    if (r == 0)
        r = apply_to_services(config, &call->layout, &call->error);
    if (r < 0)
        return r;
    puts(r > 0 ? "The configuration is in force."
               : "The configuration is valid. No service is running; `tower up` starts them.");
    return 0;
}

COMMAND(reload) = {
    .name = "reload",
    .group = GROUP_SERVICES,
    .summary = "Apply the configuration to the running services",
    .details = "Connections that are still allowed stay open. If the file is bad, or a service "
               "refuses it, the old configuration stays in force.",
    .example = "sudo tower reload",
    .run = run_reload,
};
