#include "agent/bpf/load.h"

#include <stdio.h>

#include "common/base/memory.h"

/* Only a refusal fills it. Before Linux 6.4, one that is too small loses the reason at the end. */
#define LOG_SIZE ((size_t)16 << 20)

/* Linux 6.7 added these, after Debian 12's libbpf, so no section's name can say them. */
static const struct {
    const char *program;
    int attach_type;
} late_hooks[] = {{"tower_connect_u", 49}, {"tower_sendmsg_u", 50}};

DEFINE_AUTO(struct bpf_object *, bpf_object__close)

static void name_late_hooks(struct bpf_object *object)
{
    for (size_t i = 0; i < ARRAY_LEN(late_hooks); i++) {
        struct bpf_program *program =
            bpf_object__find_program_by_name(object, late_hooks[i].program);

        if (program)
            bpf_program__set_expected_attach_type(program, late_hooks[i].attach_type);
    }
}

/* The log ends with the reason, and then a line of statistics. */
static struct slice reason_in(const char *log)
{
    struct slice line, rest = slice_of(log), reason = rest;

    while (slice_cut(rest, '\n', &line, &rest))
        if (line.len > 0 && !slice_starts_with(line, SLICE("processed ")))
            reason = line;
    return reason;
}

int load_object(struct slice bytes, void (*prepare)(struct bpf_object *object, const void *context),
                const void *context, struct bpf_object **loaded, struct error *error)
{
    AUTO(free) char *log = xmalloc(LOG_SIZE);
    LIBBPF_OPTS(bpf_object_open_opts, options, .kernel_log_buf = log, .kernel_log_size = LOG_SIZE);

    *log = '\0';

    AUTO(bpf_object__close)
    struct bpf_object *object = bpf_object__open_mem(bytes.ptr, bytes.len, &options);
    if (!object)
        return error_set(error, errno, "libbpf cannot read Tower's programs: %m");
    name_late_hooks(object);
    if (prepare)
        prepare(object, context);

    int r = bpf_object__load(object);
    if (r < 0 && strstr(log, "processed ")) {
        fprintf(stderr, "The BPF verifier's log:\n%s", log);
        return error_set_code(
            error, -r, VERIFIER_REFUSED,
            "the kernel's verifier refused one of Tower's programs: %.*s. That "
            "is a fault in Tower. Please report it with the verifier's log, "
            "which is in tower-agent's, and with `uname -r` and `clang --version`.",
            SLICE_ARG(reason_in(log)));
    }
    if (r < 0)
        return error_set(error, -r,
                         "the kernel did not take Tower's programs: %m. It takes root and Linux "
                         "6.1 or later with CONFIG_CGROUP_BPF; see `tower doctor`.");
    *loaded = TAKE_PTR(object);
    return 0;
}
