/* kill-at-write N PID       watches a service, and prints a line once it does
 * kill-at-write N -- CMD    runs a command
 *
 * Kills it just before its Nth write to a file or a socket, counted over all its threads, and then
 * exits with 9. Else it exits with 0 when the command has succeeded, or on SIGTERM. */
#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC)

static bool is_write(unsigned long number)
{
    static const unsigned long writes[] = {
        SYS_write,     SYS_writev,    SYS_pwrite64,  SYS_fsync,    SYS_fdatasync,
        SYS_ftruncate, SYS_fallocate, SYS_renameat2, SYS_unlinkat, SYS_linkat,
        SYS_sendto,    SYS_sendmsg,   SYS_renameat,  SYS_mkdirat,
#ifdef SYS_rename
        SYS_rename,    SYS_unlink,    SYS_link,      SYS_mkdir,
#endif
    };

    for (size_t i = 0; i < sizeof(writes) / sizeof(*writes); i++)
        if (writes[i] == number)
            return true;
    return false;
}

static bool is_about_to_write(pid_t thread)
{
    struct __ptrace_syscall_info call;

    return ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(call), &call) > 0 &&
           call.op == PTRACE_SYSCALL_INFO_ENTRY && is_write(call.entry.nr);
}

static void seize(pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, 0, OPTIONS) == 0)
        ptrace(PTRACE_INTERRUPT, thread, 0, 0);
}

static pid_t watch(const char *pid)
{
    char folder[64];

    snprintf(folder, sizeof(folder), "/proc/%s/task", pid);

    DIR *threads = opendir(folder);

    if (!threads)
        exit(EXIT_FAILURE);
    for (const struct dirent *each; (each = readdir(threads));)
        if (each->d_name[0] != '.')
            seize((pid_t)strtol(each->d_name, NULL, 10));
    closedir(threads);
    puts("watching");
    fflush(stdout);
    return (pid_t)strtol(pid, NULL, 10);
}

static pid_t run(char **command)
{
    pid_t child = fork();

    if (child == 0) {
        raise(SIGSTOP);
        execvp(command[0], command);
        _exit(127);
    }
    waitpid(child, NULL, WUNTRACED);
    seize(child);
    kill(child, SIGCONT);
    return child;
}

static void leave(int number)
{
    (void)number;
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;

    long left = strtol(argv[1], NULL, 10);
    int status;

    signal(SIGTERM, leave);

    pid_t target = strcmp(argv[2], "--") == 0 ? run(argv + 3) : watch(argv[2]);

    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        bool in_call = WIFSTOPPED(status) && WSTOPSIG(status) == (SIGTRAP | 0x80);

        if (!WIFSTOPPED(status) && thread == target)
            return left <= 0 ? SIGKILL : status != 0;
        if (in_call && is_about_to_write(thread) && --left == 0) {
            signal(SIGTERM, SIG_IGN);
            kill(target, SIGKILL);
        }
        ptrace(PTRACE_SYSCALL, thread, 0, in_call || status >> 16 ? 0 : WSTOPSIG(status));
    }
    return EXIT_FAILURE;
}
