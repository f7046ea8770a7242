#include "cli/services/manager.h"

#include <fcntl.h>
#include <sys/file.h>

#include "cli/base/admin.h"
#include "cli/base/output.h"
#include "cli/services/supervisor.h"
#include "cli/services/units.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/net/socket.h"

void auto_manager_close(struct manager *manager)
{
    rpc_close(&manager->supervisor);
    auto_close(&manager->lock);
}

static bool has_supervisor(const struct manager *manager)
{
    return manager->supervisor.channel.fd >= 0;
}

int manager_open(struct manager *manager, const struct layout *layout, struct error *error)
{
    AUTO(free) char *lock_path = xasprintf("%s/up.lock", layout->run);
    int r = folder_make(layout->run, 0755);

    manager->layout = layout;
    manager->lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (r < 0 || manager->lock < 0 || flock(manager->lock, LOCK_EX) < 0)
        return error_set(error, r < 0 ? -r : errno, "cannot lock %s: %m", lock_path);

    r = supervisor_connect(&manager->supervisor, layout, error);
    manager->systemd = r < 0 && units_in_charge(layout);
    return r == -ECONNREFUSED ? 0 : r;
}

static int control(struct manager *manager, const char *verb, enum service service,
                   struct error *error)
{
    int r = 0;

    progress_show("Waiting for %s to %s", service_program(service), verb);
    if (manager->systemd)
        r = units_control(verb, service, error);
    else if (has_supervisor(manager))
        r = rpc_call(&manager->supervisor, verb,
                     json_pack("{s:s}", "service", service_name(service)), NULL, error);
    progress_clear();
    return r;
}

static unsigned answering(const struct layout *layout)
{
    unsigned services = 0;

    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++) {
        AUTO(close) int fd = socket_connect_unix(layout->socket_of[each]);

        if (fd >= 0 || fd == -EAGAIN)
            services |= 1U << each;
    }
    return services;
}

/* Against the order of starting, so that the governor is there for the others' last rows. */
int manager_stop(struct manager *manager, unsigned services, struct error *error)
{
    for (int each = CORE_SERVICE_COUNT - 1; each >= 0; each--) {
        int r = services & 1U << each ? control(manager, "stop", each, error) : 0;

        if (r < 0)
            return r;
    }

    bool idle = !has_supervisor(manager) || supervisor_retire(&manager->supervisor);
    unsigned left = answering(manager->layout);
    if (idle && left == 0)
        unlink(manager->layout->applied);
    if (left & services)
        return error_set(error, EBUSY,
                         "%s still runs, because `tower up` did not start it. Stop it the way it "
                         "was started.",
                         service_program(__builtin_ctz(left & services)));
    return 0;
}

int manager_supervise(struct manager *manager, bool detach, struct error *error)
{
    if (manager->systemd || has_supervisor(manager))
        return 0;

    int r = supervisor_spawn(&manager->supervisor, manager->layout, detach, error);
    return r < 0 ? r : 1;
}

int manager_start(struct manager *manager, unsigned services, struct error *error)
{
    unsigned before = answering(manager->layout);
    struct error undoing;

    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++) {
        int r = services & 1U << each ? control(manager, "start", each, error) : 0;

        if (r < 0) {
            if (manager_stop(manager, services & ~before, &undoing) < 0)
                log_warning("%s", undoing.message);
            return r;
        }
    }
    admin_deliver(manager->layout);
    return 0;
}
