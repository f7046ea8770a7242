#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/fanotify.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/base/pins.h"
#include "cli/base/process.h"
#include "cli/base/trouble.h"
#include "cli/vault/enrol.h"
#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/host/cgroup.h"
#include "common/host/run_limits.h"
#include "common/ipc/rpc.h"

#define BPFFS "/sys/fs/bpf"
#define OLDEST_KERNEL "6.1"

/* A warning is a limit or a weakness. A failure keeps workloads from starting or being held. */
enum grade { GRADE_OK, GRADE_WARNING, GRADE_FAILURE };

static const struct {
    const char *name;
    enum style style;
} grades[] = {{"ok", STYLE_GOOD}, {"warning", STYLE_WARN}, {"failure", STYLE_BAD}};

struct doctor {
    const struct layout *layout;
    json_t *findings;
    bool prints;
    size_t counts[ARRAY_LEN(grades)];
};

/* Unless all is well, the text ends with the remedy. */
PRINTF_LIKE(4)
static void find(struct doctor *doctor, const char *check, enum grade grade, const char *format,
                 ...)
{
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    json_t *message = text_to_json(slice_of(text));
    if (doctor->prints)
        printf("%s%-7s%s  %-15s  %s\n", style_on(stdout, grades[grade].style), grades[grade].name,
               style_on(stdout, STYLE_PLAIN), check, json_string_value(message));
    json_array_append_new(doctor->findings, json_pack("{s:s,s:s,s:o}", "check", check, "status",
                                                      grades[grade].name, "message", message));
    doctor->counts[grade]++;
}

static void check_limits(struct doctor *doctor, const char *hierarchy)
{
    for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++) {
        AUTO(free) char *check = xasprintf("%s_limit", run_limit_name(limit));
        struct error error;

        if (run_limit_check_host(limit, hierarchy, &error) == 0)
            find(doctor, check, GRADE_OK, "the %s controller can limit each run",
                 run_limit_controller(limit));
        else
            find(doctor, check, GRADE_WARNING, "runs get no limit on %s: %s", run_limit_name(limit),
                 error.message);
    }
}

static void check_kernel(struct doctor *doctor)
{
    struct utsname system = {0};
    const char *hierarchy;
    struct error error;
    struct statfs found;

    uname(&system);
    if (strverscmp(system.release, OLDEST_KERNEL) >= 0)
        find(doctor, "kernel", GRADE_OK, "Linux %s", system.release);
    else
        find(doctor, "kernel", GRADE_WARNING,
             "Linux %s is older than any that Tower is tested on. Use " OLDEST_KERNEL " or later.",
             system.release);

    if (cgroup_hierarchy(&hierarchy, &error) == 0) {
        find(doctor, "cgroups", GRADE_OK, "v2 is at %s", hierarchy);
        check_limits(doctor, hierarchy);
    } else {
        find(doctor, "cgroups", GRADE_FAILURE, "%s", error.message);
    }

    if (statfs(BPFFS, &found) < 0 || found.f_type != BPF_FS_MAGIC)
        find(doctor, "bpffs", GRADE_OK, "not mounted; tower-agent will mount it at " BPFFS);
    else if (access(BPFFS, W_OK) == 0)
        find(doctor, "bpffs", GRADE_OK, "mounted at " BPFFS);
    else
        find(doctor, "bpffs", GRADE_FAILURE,
             BPFFS " is read-only. Run `mount -o remount,rw " BPFFS "`.");
}

static void check_reach(struct doctor *doctor, const json_t *kernel)
{
    if (flag_at(kernel, "unix_sockets"))
        find(doctor, "unix_sockets", GRADE_OK, "`tower pin` closes UNIX sockets");
    else
        find(doctor, "unix_sockets", GRADE_WARNING,
             "`tower pin` cannot close UNIX sockets here, such as Docker's, the bus or the "
             "resolver's. Use Linux 6.7 or later, boot with bpf in lsm=, or use `tower run`.");

    if (flag_at(kernel, "socket_families"))
        find(doctor, "socket_families", GRADE_OK, "`tower pin` closes packet and vsock sockets");
    else
        find(doctor, "socket_families", GRADE_WARNING,
             "`tower pin` cannot close packet, vsock and other non-IP sockets here. Boot with bpf "
             "in lsm=, give the unit RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6, or use "
             "`tower run`.");
}

static void check_walls(struct doctor *doctor)
{
    static const struct {
        const char *step, *success;
        enum grade otherwise;
    } steps[] = {
        {"bpf", "the kernel loads Tower's programs", GRADE_FAILURE},
        {"nftables", "rules and the drop log are available", GRADE_FAILURE},
        {"cgroup_pin", "both walls of a trial pin stopped a probe", GRADE_FAILURE},
        {"interface_pin", "both walls of a trial pin stopped a probe", GRADE_WARNING},
    };
    AUTO(free) char *agent = process_sibling(service_program(SERVICE_AGENT));
    AUTO(buffer_release) struct buffer out = {0};
    int status = process_run((const char *const[]){agent, "--checkup", NULL}, &out);
    AUTO(json_decref) json_t *results = status ? NULL : json_loads(buffer_string(&out), 0, NULL);

    if (!results)
        find(doctor, "bpf", GRADE_FAILURE, "`%s --checkup` failed. Install Tower again.", agent);
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        const json_t *result = json_object_get(results, steps[i].step);

        if (result)
            find(doctor, steps[i].step, json_is_true(result) ? GRADE_OK : steps[i].otherwise, "%s",
                 json_string_value(result) ?: steps[i].success);
    }
    if (json_object_get(results, "kernel"))
        check_reach(doctor, json_object_get(results, "kernel"));
}

/* What each run's guard needs of the kernel. */
static void check_guard(struct doctor *doctor)
{
    AUTO(close) int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);

    if (fuse >= 0)
        find(doctor, "fuse", GRADE_OK, "/dev/fuse can be opened");
    else
        find(doctor, "fuse", GRADE_FAILURE,
             "`tower run` needs /dev/fuse: %m. Run `modprobe fuse`, or give this container the "
             "device.");

    AUTO(close) int events = fanotify_init(FAN_REPORT_DFID_NAME | FAN_CLOEXEC, O_RDONLY);
    if (events >= 0)
        find(doctor, "fanotify", GRADE_OK, "the kernel reports changes to files");
    else
        find(doctor, "fanotify", GRADE_FAILURE,
             "`tower run` needs fanotify: %m. Use a kernel with CONFIG_FANOTIFY.");
}

static void check_surroundings(struct doctor *doctor)
{
    static const struct {
        const char *check, *path, *present, *absent;
    } wanted[] = {
        {"bridges", "/proc/sys/net/bridge", "br_netfilter is loaded",
         "`tower pin --bridge` needs a module. Run `modprobe br_netfilter` if you use containers."},
        {"journal", "/run/systemd/journal/socket", "journald has a socket",
         "journald is not running, so drops reach only the audit log. Start systemd-journald for "
         "a copy."},
    };

    for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
        bool present = access(wanted[i].path, F_OK) == 0;

        find(doctor, wanted[i].check, present ? GRADE_OK : GRADE_WARNING, "%s",
             present ? wanted[i].present : wanted[i].absent);
    }
}

static void check_root_key(struct doctor *doctor)
{
    AUTO(free) char *file = vault_dev_root_file(doctor->layout);
    AUTO(free) char *tcti = vault_tcti(doctor->layout);

    if (file)
        find(doctor, "root_key", GRADE_WARNING,
             "it lies unsealed in %s. For production, make an instance with a TPM.", file);
    else if (tcti)
        find(doctor, "root_key", GRADE_OK, "sealed in the TPM at %s", tcti);
    else if (access("/dev/tpmrm0", F_OK) == 0)
        find(doctor, "root_key", GRADE_OK, "this host has a TPM to seal it in");
    else
        find(doctor, "root_key", GRADE_WARNING,
             "this host has no TPM. Enable one, or try Tower with `tower init --dev-root-file`.");
}

static void check_pins(struct doctor *doctor, const json_t *pins)
{
    for (size_t i = 0; i < json_array_size(pins); i++) {
        const json_t *pin = json_array_get(pins, i);
        const char *problem = json_text_at(pin, "problem");

        if (problem)
            find(doctor, "pin", GRADE_FAILURE, "%s: %s", pin_target(pin), problem);
    }
}

static void check_service(struct doctor *doctor, enum service service)
{
    AUTO(json_decref) json_t *status = NULL;
    struct error error;

    if (rpc_call_once(doctor->layout, service, "status", NULL, &status, &error) < 0) {
        find(doctor, service_name(service), GRADE_WARNING, "%s", error.message);
        return;
    }

    const char *trouble = trouble_in(status);
    find(doctor, service_name(service), trouble ? GRADE_FAILURE : GRADE_OK, "%s",
         trouble ?: "running");
    if (service == SERVICE_AGENT) {
        check_pins(doctor, json_object_get(status, "pins"));
        check_pins(doctor, json_object_get(status, "sandboxes"));
    }
}

static void check_instance(struct doctor *doctor)
{
    AUTO(config_free) struct config *config = NULL;
    const char *path = doctor->layout->config;
    struct error error;

    if (access(path, F_OK) < 0) {
        find(doctor, "configuration", GRADE_WARNING, "there is no %s. Make it with `tower init`.",
             path);
        return;
    }
    if (config_load(path, &config, &error) == 0)
        find(doctor, "configuration", GRADE_OK, "%s is valid", path);
    else
        find(doctor, "configuration", GRADE_FAILURE, "%s", error.message);
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++)
        check_service(doctor, each);
}

static int run_doctor(struct invocation *call)
{
    AUTO(json_decref) json_t *report = json_pack("{s:[]}", "findings");
    struct doctor doctor = {&call->layout, json_object_get(report, "findings"),
                            .prints = !flag_given(call, "json")};

    check_kernel(&doctor);
    check_walls(&doctor);
    check_guard(&doctor);
    check_surroundings(&doctor);
    check_root_key(&doctor);
    check_instance(&doctor);

    bool fit = doctor.counts[GRADE_FAILURE] == 0;
    json_object_set_new(report, "ok", json_boolean(fit));
    if (doctor.prints)
        printf("\n%s Failures: %zu. Warnings: %zu.\n",
               fit ? "This host can run Tower." : "This host is not ready.",
               doctor.counts[GRADE_FAILURE], doctor.counts[GRADE_WARNING]);
    else
        print_json(report);
    return fit ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(doctor) = {
    .name = "doctor",
    .group = GROUP_OBSERVE,
    .summary = "Check this host, and give a remedy for each finding",
    .details =
        "It raises trial pins in private namespaces, and leaves nothing behind. It needs no\n"
        "instance. It exits with 1 if anything fails; warnings name limits.",
    .example = "sudo tower doctor",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = run_doctor,
};
