#include "cli/run/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Linux 7.1, which is newer than the headers that Tower builds with. */
#define LANDLOCK_ABI_RESOLVE_UNIX 9
#define ACCESS_RESOLVE_UNIX (UINT64_C(1) << 16)

#define REFUSE SCMP_ACT_ERRNO(EPERM)

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)
DEFINE_AUTO(cap_t, cap_free)

static const int refused_calls[] = {
    /* A ring makes sockets without passing through this filter. */
    SCMP_SYS(io_uring_setup),
    SCMP_SYS(io_uring_enter),
    SCMP_SYS(io_uring_register),
    /* Keyrings and the kernel's log are the host's in any namespace. */
    SCMP_SYS(add_key),
    SCMP_SYS(request_key),
    SCMP_SYS(keyctl),
    SCMP_SYS(syslog),
    /* Open to users on some hosts, and the usual first step of a kernel exploit. */
    SCMP_SYS(bpf),
    SCMP_SYS(perf_event_open),
    SCMP_SYS(userfaultfd),
    SCMP_SYS(setns),
};

static int drop_privileges(const struct account *account)
{
    AUTO(cap_free) cap_t none = cap_init();

    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
        if (cap_drop_bound(capability) < 0)
            return -errno;
    if (setgroups(0, NULL) < 0 || setresgid(account->gid, account->gid, account->gid) < 0 ||
        setresuid(account->uid, account->uid, account->uid) < 0 || cap_set_proc(none) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    /* This process holds a copy of the configuration, and the command shares its user. */
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -errno : 0;
}

bool confine_closes_sockets(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) >=
           LANDLOCK_ABI_RESOLVE_UNIX;
}

/* Sockets made inside the domain stay reachable. Any domain forbids moving a file between folders
 * unless REFER is granted. */
static int close_outside_sockets(void)
{
    struct landlock_ruleset_attr handled = {
        .handled_access_fs = ACCESS_RESOLVE_UNIX | LANDLOCK_ACCESS_FS_REFER,
    };
    AUTO(close) int rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    AUTO(close) int root = open("/", O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr anywhere = {LANDLOCK_ACCESS_FS_REFER, root};

    if (rules < 0 ||
        syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &anywhere, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, rules, 0) < 0)
        return -errno;
    return 0;
}

/* Leaves UNIX, IP and netlink. The kernel walls do not see packet, vsock or any rarer family. */
static int refuse_socket_families(scmp_filter_ctx filter, int call)
{
    int status = seccomp_rule_add(filter, REFUSE, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));

    for (int family = AF_INET + 1; status == 0 && family < AF_NETLINK; family++)
        if (family != AF_INET6)
            status = seccomp_rule_add(filter, REFUSE, call, 1, SCMP_A0(SCMP_CMP_EQ, family));
    return status;
}

/* The kernel reads only the low half of the request. */
static int refuse_ioctl(scmp_filter_ctx filter, unsigned request)
{
    return seccomp_rule_add(filter, REFUSE, SCMP_SYS(ioctl), 1,
                            SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, request));
}

static int refuse_user_namespace(scmp_filter_ctx filter, int call)
{
    return seccomp_rule_add(filter, REFUSE, call, 1,
                            SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
}

/* A call by another ABI than the native one, such as 32-bit x86, ends the process. */
static int filter_syscalls(void)
{
    AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    if (!filter)
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_LEN(refused_calls); i++)
        if (seccomp_rule_add(filter, REFUSE, refused_calls[i], 0) < 0)
            return -EINVAL;
    if (seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0 ||
        refuse_socket_families(filter, SCMP_SYS(socket)) < 0 ||
        refuse_socket_families(filter, SCMP_SYS(socketpair)) < 0 ||
        refuse_ioctl(filter, TIOCSTI) < 0 || refuse_ioctl(filter, TIOCLINUX) < 0 ||
        refuse_user_namespace(filter, SCMP_SYS(unshare)) < 0 ||
        refuse_user_namespace(filter, SCMP_SYS(clone)) < 0 ||
        /* Its flags are in memory, out of a filter's sight. On ENOSYS libc falls back to clone. */
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) < 0)
        return -EINVAL;
    return seccomp_load(filter);
}

int confine(const struct account *account, struct error *error)
{
    int status = drop_privileges(account);

    if (status < 0)
        return error_set(error, -status, "cannot become %s: %m", account->name);
    status = confine_closes_sockets() ? close_outside_sockets() : 0;
    if (status < 0)
        return error_set(error, -status, "cannot close the host's sockets with Landlock: %m");
    status = filter_syscalls();
    if (status < 0)
        return error_set(error, -status,
                         "cannot filter system calls: %m. The kernel needs CONFIG_SECCOMP_FILTER");
    return 0;
}
