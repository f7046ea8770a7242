#include "sandbox/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Linux 7.1, which is newer than the headers that Tower builds with. */
#define LANDLOCK_ABI_RESOLVE_UNIX 9
#define ACCESS_RESOLVE_UNIX (UINT64_C(1) << 16)

#define REFUSE SCMP_ACT_ERRNO(EPERM)

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)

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

static int catch_user_namespace(scmp_filter_ctx filter, uint32_t action, int call)
{
    return seccomp_rule_add(filter, action, call, 1,
                            SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
}

/* A call by another ABI than the native one, such as 32-bit x86, ends the process. */
static int load_filter(uint32_t on_user_namespace, int *refusals)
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
        catch_user_namespace(filter, on_user_namespace, SCMP_SYS(unshare)) < 0 ||
        catch_user_namespace(filter, on_user_namespace, SCMP_SYS(clone)) < 0 ||
        /* Its flags are in memory, out of a filter's sight. On ENOSYS libc falls back to clone. */
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) < 0)
        return -EINVAL;

    int r = seccomp_load(filter);
    *refusals = r == 0 && on_user_namespace == SCMP_ACT_NOTIFY ? seccomp_notify_fd(filter) : -1;
    return r;
}

int confine_sockets(struct error *error)
{
    int r = confine_closes_sockets() ? close_outside_sockets() : 0;

    return r < 0 ? error_set(error, -r, "cannot close the host's sockets with Landlock: %m") : 0;
}

int confine_filter_calls(int *refusals, struct error *error)
{
    /* A process can have one listener, and in some containers their manager has it. */
    int r = load_filter(SCMP_ACT_NOTIFY, refusals) == 0 ? 0 : load_filter(REFUSE, refusals);

    if (r < 0)
        return error_set(error, -r,
                         "cannot filter system calls: %m. The kernel needs CONFIG_SECCOMP_FILTER");
    return 0;
}

void confine_refuse(int refusals)
{
    struct seccomp_notif call = {0};

    if (seccomp_notify_receive(refusals, &call) == 0)
        seccomp_notify_respond(refusals, &(struct seccomp_notif_resp){call.id, .error = -EPERM});
}
