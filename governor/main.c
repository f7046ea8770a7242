#include "common/host/service.h"
#include "governor/audit/methods.h"
#include "governor/lifecycle.h"
#include "governor/methods/explain.h"

static int serve(struct governor *governor, struct error *error)
{
    int r = service_prepare(SERVICE_GOVERNOR, &governor->layout, error);

    if (r >= 0)
        r = governor_open(governor, error);
    if (r >= 0)
        r = service_drop_privileges(SERVICE_GOVERNOR, error);
    if (r >= 0)
        r = governor_start(governor, error);
    if (r >= 0)
        r = service_filter_syscalls(store_syscalls(governor->store), error);
    if (r >= 0)
        r = service_run(governor->loop, error);
    governor_close(governor);
    return r;
}

int main(int argc, char **argv)
{
    static struct governor governor;
    struct error error;

    options_parse(argc, argv, &governor.options);
    layout_init(&governor.layout, governor.options.dir);
    if (governor.options.offline)
        return audit_serve_offline(&governor.layout);
    if (governor.options.explain)
        return explain_from_file(&governor.layout, governor.options.explain);
    return serve(&governor, &error) < 0 ? service_fail(&error) : EXIT_SUCCESS;
}
