#include "cli/run/lease.h"

#include <poll.h>

#include "common/base/clock.h"
#include "common/ipc/packet.h"

int lease_open(struct borrowed_run *lease, const struct layout *layout, const char *operator_name,
               uid_t uid, struct error *error)
{
    int status = rpc_connect(&lease->keeper, layout, SERVICE_SANDBOX, error);

    lease->keeper.timeout = 2 * MINUTE; /* Longer than the service waits for the others. */
    if (status < 0)
        return status;
    return rpc_call(&lease->keeper, "run.open",
                    json_pack("{s:s,s:I}", "operator", operator_name, "uid", (json_int_t)uid),
                    &lease->opened, error);
}

int lease_start(struct borrowed_run *lease, int blueprint, const char *program, const char *workdir,
                const char *home, struct error *error)
{
    AUTO(fd_list_close) struct fd_list fds = {{-1, -1, -1}};
    json_t *params = json_pack("{s:o,s:o,s:o*}", "program", text_to_json(slice_of(program)),
                               "workdir", text_to_json(slice_of(workdir)), "home",
                               home ? text_to_json(slice_of(home)) : NULL);
    int status = rpc_call_with_fds(&lease->keeper, "run.start", params, FD_LIST(blueprint),
                                   &lease->started, &fds, error);

    lease->link = TAKE_FD(fds.fds[0]);
    lease->devpts = TAKE_FD(fds.fds[1]);
    lease->sockets = TAKE_FD(fds.fds[2]);
    return status ?: rpc_request(&lease->keeper, "run.wait", NULL, NULL, error);
}

int lease_await_report(struct borrowed_run *lease, int interruption, json_t **report,
                       struct error *error)
{
    struct pollfd waits[] = {{lease->keeper.channel.fd, POLLIN}, {interruption, POLLIN}};

    poll(waits, ARRAY_LEN(waits), -1);
    return waits[0].revents ? rpc_await(&lease->keeper, report, NULL, error) : -EINTR;
}

void lease_close(struct borrowed_run *lease)
{
    rpc_close(&lease->keeper);
    auto_close(&lease->link);
    auto_close(&lease->sockets);
    auto_close(&lease->devpts);
    json_decref(TAKE_PTR(lease->opened));
    json_decref(TAKE_PTR(lease->started));
}
