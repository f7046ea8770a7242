#include "cli/services/units.h"

#include <systemd/sd-daemon.h>

#include "cli/base/process.h"
#include "common/base/memory.h"

bool units_in_charge(const struct layout *layout)
{
    static const char *const argv[] = {
        "systemctl", "show", "--property=LoadState", "--value", "tower-gateway.service", NULL};
    AUTO(buffer_release) struct buffer state = {0};

    return !layout->dir && sd_booted() > 0 && process_run(argv, &state) == 0 &&
           !slice_equal(buffer_slice(&state), SLICE("not-found\n"));
}

int units_control(const char *verb, enum service service, struct error *error)
{
    AUTO(free) char *unit = xasprintf("tower-%s.service", service_name(service));

    if (process_run((const char *const[]){"systemctl", verb, unit, NULL}, NULL) != 0)
        return error_set(error, EIO, "systemd could not %s %s. `journalctl -eu %s` has the reason.",
                         verb, unit, unit);
    return 0;
}
