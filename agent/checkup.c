#include "agent/checkup.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "agent/bpf/wall.h"
#include "agent/host/cgroup.h"
#include "agent/host/interface.h"
#include "agent/host/netfilter.h"
#include "agent/nft/wall.h"
#include "agent/walls/probe.h"
#include "common/host/cgroup.h"

#define INSTANCE "checkup"

struct checkup {
    struct programs programs;
    struct netfilter netfilter;
    json_t *results;
    struct error error;
};

static bool note(struct checkup *checkup, const char *step, int status)
{
    json_object_set_new(checkup->results, step,
                        status < 0 ? text_to_json(slice_of(checkup->error.message)) : json_true());
    return status == 0;
}

static int withdraw(struct error *error)
{
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_set(error, errno,
                         "cannot make namespaces: %m. Run Tower as root on the host, or in a "
                         "privileged container.");
    if (mount("bpf", "/sys/fs/bpf", "bpf", 0, NULL) < 0)
        return error_set(error, errno,
                         "cannot mount bpffs at /sys/fs/bpf: %m. Use a kernel with "
                         "CONFIG_BPF_SYSCALL.");
    interface_bring_up(LOOPBACK_IFINDEX);
    return 0;
}

/* Takes over the pin. Its walls go with the namespaces. */
static int try_pin(struct checkup *checkup, struct pin *pin)
{
    pin_use_netfilter(pin, &checkup->netfilter);

    int r = bpf_wall_raise(&checkup->programs, pin, &checkup->error);
    if (r == 0)
        r = nft_wall_raise(pin, true, &checkup->error);
    if (r == 0)
        r = probe_walls(&checkup->programs, pin, &checkup->error);
    pin_free(pin);
    return r;
}

static int try_cgroup(struct checkup *checkup)
{
    struct spec spec = {.kind = PIN_CGROUP};
    const char *hierarchy;
    int r = cgroup_hierarchy(&hierarchy, &checkup->error);

    if (r < 0)
        return r;
    snprintf(spec.target, sizeof(spec.target), "%s/tower-checkup-%d", hierarchy, getpid());
    if (mkdir(spec.target, 0755) < 0)
        return error_set(&checkup->error, errno,
                         "cannot make a cgroup in %s: %m. Mount it for writing.", hierarchy);

    struct pin *pin = pin_new(NULL, spec_id(&spec), &spec);
    pin->cgroup_fd = cgroup_open(spec.target, &pin->raised.target);
    pin->raised.cgroup_level = 1;
    r = try_pin(checkup, pin);
    rmdir(spec.target);
    return r;
}

static int try_interface(struct checkup *checkup)
{
    struct spec spec = {.kind = PIN_INTERFACE, .target = "lo"};
    struct pin *pin = pin_new(NULL, spec_id(&spec), &spec);

    pin->raised.target = LOOPBACK_IFINDEX;
    return try_pin(checkup, pin);
}

json_t *checkup_run(void)
{
    struct checkup checkup = {.results = json_object()};

    if (!note(&checkup, "bpf", withdraw(&checkup.error)))
        return checkup.results;

    bool bpf = note(&checkup, "bpf", programs_load(&checkup.programs, INSTANCE, &checkup.error));
    bool nftables =
        note(&checkup, "nftables", netfilter_open(&checkup.netfilter, INSTANCE, &checkup.error));
    if (bpf)
        json_object_set_new(checkup.results, "kernel", programs_reach(&checkup.programs));
    if (bpf && nftables) {
        note(&checkup, "cgroup_pin", try_cgroup(&checkup));
        note(&checkup, "interface_pin", try_interface(&checkup));
    }
    netfilter_close(&checkup.netfilter);
    programs_release(&checkup.programs);
    return checkup.results;
}
