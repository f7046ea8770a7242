#include "cli/selftest/stage.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <net/if.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/base/process.h"
#include "cli/selftest/provider.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"

#define NOBODY 65534
#define STATE_FOLDER "/run/state"
#define CHATTER_FILE "chatter"
#define MAX_CHATTER (64 * 1024)
#define MAX_WORDS 12

static const char configuration[] =
    "version: 1\n"
    "providers:\n"
    "  echo:\n"
    "    url: https://" PROVIDER_ADDRESS "\n"
    "    ca_file: ca.pem\n"
    "    private: true\n"
    "    inject: {header: Authorization, format: 'Bearer {secret}'}\n"
    "profiles:\n"
    "  selftest: {providers: [echo]}\n"
    "operators:\n"
    "  default: {company: c, tenant_user: u, agent_profile: selftest, environment: production}\n"
    "  trial: {company: c, tenant_user: u, agent_profile: selftest, environment: sandbox}\n";

/* What a step says on standard error is shown only if it fails. */
int stage_tower(struct buffer *out, const char *const *words, struct error *error)
{
    AUTO(buffer_release) struct buffer unwanted = {0};
    AUTO(free) char *tower = process_sibling("tower");
    AUTO(close) int shown = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    AUTO(close) int chatter = open(CHATTER_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const char *arguments[MAX_WORDS] = {tower};

    for (size_t i = 0; words[i] && i + 2 < MAX_WORDS; i++)
        arguments[i + 1] = words[i];
    dup2(chatter, STDERR_FILENO);
    int status = process_run(arguments, out ? out : &unwanted);
    dup2(shown, STDERR_FILENO);
    if (status == 0)
        return 0;

    buffer_release(&unwanted);
    file_read(CHATTER_FILE, MAX_CHATTER, &unwanted);
    fputs(buffer_string(&unwanted), stderr);
    return error_set(error, ECHILD, "`tower %s` failed. `tower doctor` checks this host", words[0]);
}

/* The empty /run also keeps the test's drops out of the host's journal. */
static int set_up_files(const char *folder)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 ||
        mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0 ||
        mount("bpf", "/sys/fs/bpf", "bpf", 0, "mode=700") < 0)
        return -1;
    umask(022);
    if (mkdir(STATE_FOLDER, 0700) < 0 || chown(STATE_FOLDER, NOBODY, NOBODY) < 0 ||
        setenv("XDG_STATE_HOME", STATE_FOLDER, 1) < 0)
        return -1;
    return mkdir(folder, 0755) < 0 || chdir(folder) < 0 ? -1 : mkdir("work", 0755);
}

static int set_up_network(void)
{
    AUTO(close) int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct ifreq provider = {.ifr_name = "lo:provider"};
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = inet_addr(PROVIDER_ADDRESS)};

    memcpy(&provider.ifr_addr, &address, sizeof(address));
    return ioctl(control, SIOCSIFFLAGS, &loopback) < 0 ? -1
                                                       : ioctl(control, SIOCSIFADDR, &provider);
}

static int write_settings(struct error *error)
{
    int status = file_replace("instance/tower.yaml", slice_of(configuration), 0644);

    if (status == 0)
        status = file_create("secret", SLICE(STAGE_SECRET), 0600);
    return status < 0 ? error_set(error, -status, "cannot write the test's files: %m") : 0;
}

static int start_instance(struct selftest_stage *stage, struct error *error)
{
    int status = STAGE_TOWER(NULL, error, "init", "--dev-root-file", "root.key");

    if (status == 0)
        status = provider_start("instance/ca.pem", error);
    if (status == 0)
        status = write_settings(error);
    if (status == 0)
        status = STAGE_TOWER(NULL, error, "up", "--detach");
    if (status == 0)
        status = STAGE_TOWER(NULL, error, "secret", "set", "echo", "--operator", "default",
                             "--file", "secret");
    if (status == 0)
        status = probe_start(&stage->production, "default", error);
    return status == 0 ? probe_start(&stage->trial, "trial", error) : status;
}

static int perform(struct invocation *call, const char *folder,
                   int (*play)(struct invocation *, struct selftest_stage *))
{
    AUTO(free) char *instance = xasprintf("%s/instance", folder);
    struct selftest_stage stage = {0};
    struct error teardown;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0 || set_up_files(folder) < 0 ||
        set_up_network() < 0)
        return error_set(&call->error, errno, "cannot set up the test's namespaces: %m");
    setenv("TOWER_DIR", instance, true);
    unsetenv("SUDO_UID");
    signal(SIGPIPE, SIG_IGN);

    int status = start_instance(&stage, &call->error);
    if (status == 0)
        status = play(call, &stage);
    probe_stop(&stage.production);
    probe_stop(&stage.trial);
    STAGE_TOWER(NULL, &teardown, "down");
    return status;
}

int stage_run(struct invocation *call, int (*play)(struct invocation *, struct selftest_stage *))
{
    /* The folder's name becomes that of the instance's cgroup, which is the host's. */
    AUTO(free) char *folder = xasprintf("/run/selftest-%08x", arc4random());
    struct clone_args birth = {
        .flags = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET,
        .exit_signal = SIGCHLD,
    };
    sigset_t held, before;
    int status;

    /* An interruption takes effect once the stage has been cleared. */
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, &before);

    fflush(NULL);
    pid_t child = syscall(SYS_clone3, &birth, sizeof(birth));
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        status = perform(call, folder, play);
        if (status < 0)
            log_error("%s", call->error.message);
        fflush(NULL);
        _exit(status < 0 ? EXIT_FAILURE : status);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_set(&call->error, errno, "cannot make the test's namespaces: %m");
    sigprocmask(SIG_SETMASK, &before, NULL);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
