#include "agent/bpf/hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"

/* Ahead of any filter that could end the search with a verdict of its own. */
#define FILTER_PRIORITY 1

/* More than a kernel tick, which is as fine as the times of files get. */
#define FILE_CLOCK_STEP (50 * MSEC)

static char *link_path(const struct programs *programs, const struct pin *pin, const char *name)
{
    return xasprintf("%s/%s/%s", programs->folder, pin->id.text, name);
}

/* A link that was detached by force names no cgroup. */
static uint32_t link_program(const struct pin *pin, int link)
{
    struct bpf_link_info info = {0};

    if (link < 0 || bpf_obj_get_info_by_fd(link, &info, &(uint32_t){sizeof(info)}) < 0)
        return 0;
    return info.type == BPF_LINK_TYPE_CGROUP && info.cgroup.cgroup_id == pin->raised.target
               ? info.prog_id
               : 0;
}

static uint32_t pinned_program(const struct programs *programs, const struct pin *pin,
                               enum hook hook)
{
    AUTO(free) char *path = link_path(programs, pin, hook_name(hook));
    AUTO(close) int link = bpf_obj_get(path);

    return link_program(pin, link);
}

static bool held_links_stand(const struct pin *pin)
{
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        if (link_program(pin, pin->links[hook]) != pin->raised.programs[hook])
            return false;
    return true;
}

/* When a link was last pinned or unpinned. 0 while a further change could get the same stamp. */
static uint64_t folder_time(const struct programs *programs, const struct pin *pin)
{
    AUTO(free) char *folder = link_path(programs, pin, "");
    uint64_t now = clock_realtime();
    struct stat found;

    if (stat(folder, &found) < 0)
        return 0;

    uint64_t changed_at = found.st_ctim.tv_sec * SECOND + found.st_ctim.tv_nsec / 1000;
    return changed_at + FILE_CLOCK_STEP < now ? changed_at : 0;
}

/* The rename takes the old link's pin away only once the new link has one. */
static int pin_link(const struct programs *programs, const struct pin *pin, enum hook hook,
                    int link)
{
    AUTO(free) char *folder = link_path(programs, pin, "");
    AUTO(free) char *path = link_path(programs, pin, hook_name(hook));
    int r = hook == HOOK_SOCKET ? folder_make(folder, 0700) : 0;

    if (r == 0)
        r = bpf_obj_pin(link, path);
    if (r != -EEXIST)
        return r;

    AUTO(free) char *successor = link_path(programs, pin, "successor");
    unlink(successor);
    return bpf_obj_pin(link, successor) < 0 || rename(successor, path) < 0 ? -errno : 0;
}

static bool link_is_current(const struct programs *programs, const struct pin *pin, enum hook hook,
                            int link)
{
    uint32_t program = link_program(pin, link);

    return program && programs_recognise(programs, hook, program);
}

static int link_attach(const struct programs *programs, struct pin *pin, enum hook hook)
{
    AUTO(free) char *path = link_path(programs, pin, hook_name(hook));
    AUTO(close) int link = bpf_obj_get(path);

    if (!link_is_current(programs, pin, hook, link)) {
        auto_close(&link);
        if (link_is_current(programs, pin, hook, pin->links[hook]))
            link = dup(pin->links[hook]);
        else
            link = bpf_link_create(programs->of[hook].fd, pin->cgroup_fd,
                                   programs->of[hook].attach_type, NULL);

        int r = link < 0 ? -errno : pin_link(programs, pin, hook, link);
        if (r < 0)
            return r;
    }
    auto_close(&pin->links[hook]);
    pin->links[hook] = TAKE_FD(link);
    pin->raised.programs[hook] = link_program(pin, pin->links[hook]);
    return 0;
}

struct tc_filter {
    struct bpf_tc_hook place;
    struct bpf_tc_opts options;
};

static void filter_init(struct tc_filter *filter, const struct programs *programs,
                        const struct pin *pin, enum hook hook)
{
    memset(filter, 0, sizeof(*filter)); /* libbpf wants the padding zeroed too. */
    filter->place.sz = sizeof(filter->place);
    filter->place.ifindex = (int)pin->raised.target;
    filter->place.attach_point = hook == HOOK_TC_LEAVING ? BPF_TC_INGRESS : BPF_TC_EGRESS;
    filter->options.sz = sizeof(filter->options);
    filter->options.handle = programs->filter_handle;
    filter->options.priority = FILTER_PRIORITY;
}

static uint32_t filter_program(const struct programs *programs, const struct pin *pin,
                               enum hook hook)
{
    struct tc_filter filter;

    filter_init(&filter, programs, pin, hook);
    return bpf_tc_query(&filter.place, &filter.options) == 0 ? filter.options.prog_id : 0;
}

/* Replacing a filter is one step in the kernel. */
static int filter_attach(const struct programs *programs, struct pin *pin, enum hook hook)
{
    uint32_t attached = filter_program(programs, pin, hook);
    struct tc_filter filter;

    if (attached && programs_recognise(programs, hook, attached)) {
        pin->raised.programs[hook] = attached;
        return 0;
    }
    filter_init(&filter, programs, pin, hook);
    filter.options.prog_fd = programs->of[hook].fd;
    filter.options.flags = BPF_TC_F_REPLACE;

    int r = bpf_tc_hook_create(&filter.place);
    if (r == 0 || r == -EEXIST)
        r = bpf_tc_attach(&filter.place, &filter.options);
    if (r == 0)
        pin->raised.programs[hook] = programs->of[hook].id;
    return r;
}

void hooks_list_lost(const struct programs *programs, struct pin *pin, struct buffer *names)
{
    bool on_cgroup = spec_is_on_cgroup(&pin->spec);
    uint64_t changed_at = on_cgroup ? folder_time(programs, pin) : 0;

    if (changed_at && changed_at == pin->checked_folder_time && held_links_stand(pin))
        return;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        uint32_t raised = pin->raised.programs[hook];

        if (raised && (on_cgroup ? pinned_program : filter_program)(programs, pin, hook) != raised)
            buffer_printf(names, "%s%s", buffer_len(names) ? ", " : "", hook_name(hook));
    }
    pin->checked_folder_time = buffer_len(names) ? 0 : changed_at;
}

int hook_attach(const struct programs *programs, struct pin *pin, enum hook hook)
{
    return (spec_is_on_cgroup(&pin->spec) ? link_attach : filter_attach)(programs, pin, hook);
}

void hook_detach(const struct programs *programs, struct pin *pin, enum hook hook)
{
    struct tc_filter filter;

    pin->raised.programs[hook] = 0;
    if (spec_is_on_cgroup(&pin->spec)) {
        AUTO(free) char *path = link_path(programs, pin, hook_name(hook));

        unlink(path);
        auto_close(&pin->links[hook]);
        return;
    }
    filter_init(&filter, programs, pin, hook);
    bpf_tc_detach(&filter.place, &filter.options);
}

void hooks_keep_warm(struct programs *programs, const char *sandbox_parent)
{
    if (programs->warm || programs->of[HOOK_LSM_STREAM_PEER].fd < 0)
        return;

    AUTO(close) int cgroup_fd = open(sandbox_parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (enum hook hook = HOOK_LSM_STREAM_PEER; hook <= HOOK_LSM_DGRAM_PEER; hook++)
        bpf_link_create(programs->of[hook].fd, cgroup_fd, programs->of[hook].attach_type, NULL);
    programs->warm = true;
}
