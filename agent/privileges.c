#include "agent/privileges.h"

#include <stdbool.h>
#include <sys/capability.h>
#include <sys/prctl.h>

static const cap_value_t kept[] = {
    CAP_BPF,              /* Load programs, */
    CAP_PERFMON,          /* some of which read kernel memory. */
    CAP_NET_ADMIN,        /* Attach them, write tables, mark sockets and abort connections. */
    CAP_NET_BIND_SERVICE, /* Bind a sandbox's resolver. */
    CAP_SYS_ADMIN,        /* Make network namespaces, mount bpffs, and open programs by their id. */
    CAP_DAC_OVERRIDE,     /* Call sockets, and probe cgroups, that belong to other users. */
};

static bool is_kept(cap_value_t capability)
{
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        if (kept[i] == capability)
            return true;
    return false;
}

int privileges_reduce(struct error *error)
{
    cap_t capabilities = cap_init();
    int r = 0;

    /* Without CAP_SETPCAP, the bounding set was cut by whoever started the agent. */
    for (cap_value_t each = 0; each < cap_max_bits(); each++)
        if (!is_kept(each))
            cap_drop_bound(each);

    cap_set_flag(capabilities, CAP_PERMITTED, ARRAY_LEN(kept), kept, CAP_SET);
    cap_set_flag(capabilities, CAP_EFFECTIVE, ARRAY_LEN(kept), kept, CAP_SET);
    if (cap_set_proc(capabilities) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        r = error_set(error, errno,
                      "tower-agent lacks its privileges: %m. Start it as root, with CAP_BPF, "
                      "CAP_PERFMON, CAP_NET_ADMIN, CAP_NET_BIND_SERVICE, CAP_SYS_ADMIN and "
                      "CAP_DAC_OVERRIDE.");
    cap_free(capabilities);
    return r;
}
