/* The start that all services share, in stages:
 *
 *   1. service_prepare()          its folders exist and are its own
 *   2. the service's own work     as root: bind sockets, open keys and devices
 *   3. service_drop_privileges()  its own user, no capabilities, no dumps, no tracing
 *   4. service_filter_syscalls()  seccomp
 *   5. service_run()              ready; serves until SIGTERM
 *
 * Started by another user than root, as in a container, a service stays that user. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/error.h"
#include "common/host/layout.h"

/* Also enters the layout, blocks SIGTERM and SIGINT, ignores SIGPIPE and raises the descriptor
 * limit. Call it before starting any thread, and after making paths from arguments absolute. */
int service_prepare(enum service service, struct layout *layout, struct error *error);

int service_drop_privileges(enum service service, struct error *error);

/* Keeps SIGTERM and SIGINT for service_run(), and ignores SIGPIPE. service_prepare() does it too.
 */
void service_hold_signals(void);

/* Allows what any service needs (memory, threads, time, signals, reading files, event loops, open
 * sockets, UNIX sockets) and the NULL-ended `extra`, in all threads. Other calls get EPERM. The
 * name "socket" in `extra` adds IP and netlink sockets. */
int service_filter_syscalls(const char *const *extra, struct error *error);

/* Reports readiness by sd_notify(), to systemd or to `tower up`. */
int service_run(sd_event *loop, struct error *error);

/* Logs the error and passes it to `tower up`. Gives main() its exit status. */
int service_fail(const struct error *error);
