/* Stage 4 of service.h. */
#include "common/host/service.h"

#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)

/* clang-format off */
static const char *const everyday_calls[] = {
    /* Memory and threads */
    "brk", "munmap", "mremap", "madvise", "mlock", "mlock2", "munlock", "futex", "rseq",
    "set_robust_list", "sched_yield", "sched_getaffinity", "exit", "exit_group",
    /* Identity, time and signals */
    "getpid", "gettid", "getuid", "geteuid", "getgid", "getegid", "getrandom", "uname", "sysinfo",
    "prlimit64", "clock_gettime", "gettimeofday", "time", "clock_nanosleep", "nanosleep",
    "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "restart_syscall", "tgkill",
    /* Files. What may be written is up to their permissions. */
    "openat", "close", "read", "readv", "pread64", "write", "writev", "lseek", "fcntl", "fstat",
    "newfstatat", "statx", "getdents64", "access", "faccessat", "faccessat2", "readlink",
    "readlinkat", "getcwd", "dup", "pipe2",
    /* Event loops */
    "epoll_create1", "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll",
    "eventfd2", "signalfd4", "timerfd_create", "timerfd_settime",
    /* Open sockets */
    "accept4", "connect", "shutdown", "socketpair", "recvfrom", "recvmsg", "sendto", "sendmsg",
    "getsockname", "getpeername", "getsockopt", "setsockopt",
    NULL,
};

/* Calls that are allowed with one argument: (argument & mask) == value. */
static const struct narrow_call {
    const char *name;
    unsigned argument;
    uint64_t mask, value;
} narrow_calls[] = {
    {"socket", 0, UINT32_MAX, AF_UNIX},
    {"clone", 0, CLONE_THREAD, CLONE_THREAD},
    {"ioctl", 1, UINT32_MAX, FIONREAD},
    {"ioctl", 1, UINT32_MAX, FIONBIO},
    {"mmap", 2, PROT_EXEC, 0},
    {"mmap", 2, PROT_WRITE, 0},
    {"mprotect", 2, PROT_EXEC, 0},
};
/* clang-format on */

static int allow_network(scmp_filter_ctx filter)
{
    int r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
                             SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE));

    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                             SCMP_A0(SCMP_CMP_EQ, AF_INET));
    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                             SCMP_A0(SCMP_CMP_EQ, AF_INET6));
    return r;
}

static int allow_named(scmp_filter_ctx filter, const char *const *names, struct error *error)
{
    for (; names && *names; names++) {
        int r =
            strcmp(*names, "socket") == 0
                ? allow_network(filter)
                : seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(*names), 0);
        if (r < 0)
            return error_set(error, -r, "cannot allow the system call %s: %m", *names);
    }
    return 0;
}

static int allow_narrow(scmp_filter_ctx filter)
{
    /* Its flags are out of the filter's sight. On ENOSYS, glibc uses clone(). */
    int r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

    for (size_t i = 0; r == 0 && i < ARRAY_LEN(narrow_calls); i++) {
        const struct narrow_call *call = &narrow_calls[i];

        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(call->name), 1,
                             SCMP_CMP(call->argument, SCMP_CMP_MASKED_EQ, call->mask, call->value));
    }
    return r;
}

int service_filter_syscalls(const char *const *extra, struct error *error)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return 0; /* The sanitizers' runtime traces its own process. */
#endif
    AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return error_set(error, ENOMEM, "cannot make a seccomp filter: %m");

    int r = allow_named(filter, everyday_calls, error);
    if (r == 0)
        r = allow_named(filter, extra, error);
    if (r < 0)
        return r;

    r = allow_narrow(filter);
    if (r == 0)
        r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    if (r == 0)
        r = seccomp_load(filter);
    if (r < 0)
        return error_set(error, -r,
                         "cannot load the seccomp filter: %m. Tower needs a kernel with "
                         "CONFIG_SECCOMP_FILTER.");
    return 0;
}
