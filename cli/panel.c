#include "cli/base/admin.h"
#include "cli/base/command.h"
#include "cli/base/process.h"
#include "common/base/memory.h"

static const struct flag flags[] = {
    {"listen", "ADDR:PORT", "Where to serve (default: 127.0.0.1:8472)"},
    {"key-file", "FILE", "A lasting sign-in key of 64 hex digits (default: a new one)"},
    {"public-url", "URL", "The page's URL behind a reverse proxy"},
    {"governor", "ADDR:PORT", "Reach the governor over TCP"},
    {"governor-key-file", "FILE", "The panel's key for that"},
    {0},
};

static int panel(struct invocation *call)
{
    char *words[ARRAY_LEN(flags) + 3] = {process_sibling(service_program(SERVICE_PANEL))};
    size_t count = 1;

    words[count++] = xasprintf("--actor=%s", admin_actor());
    if (call->layout.dir)
        words[count++] = xasprintf("--dir=%s", call->layout.dir);
    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag_given(call, flag->name))
            words[count++] = xasprintf("--%s=%s", flag->name, flag_value(call, flag->name));

    execv(words[0], words);
    int status = error_set(&call->error, errno, "cannot run %s: %m", words[0]);
    while (count > 0)
        free(words[--count]);
    return status;
}

COMMAND(panel) = {
    .name = "panel",
    .group = GROUP_OBSERVE,
    .summary = "Serve the web page, and print the URL that signs in to it",
    .details = "The page shows the walls, live activity, refusals, approvals and usage. Anyone\n"
               "with the URL can allow hosts, approve requests and revoke tokens, until Ctrl-C.\n"
               "From another machine, use a tunnel: ssh -L 8472:127.0.0.1:8472 HOST",
    .example = "sudo tower panel --listen 127.0.0.1:9000",
    .flags = flags,
    .run = panel,
};
