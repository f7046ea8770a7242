#include "agent/bpf/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "agent/base/digest.h"
#include "agent/bpf/load.h"
#include "bpf/types.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/caller.h"
#include "common/net/socket.h"

#include <cgroup.skel.h>
#include <interface.skel.h>
#include <lsm.skel.h>
#include <unix.skel.h>

#define BPFFS "/sys/fs/bpf"
#define MAX_MODULE_LIST 4096

_Static_assert(TOWER_GATEWAY_MARK == GATEWAY_SOCKET_MARK, "the walls must know the gateway");
_Static_assert(TOWER_CONFINED_OPTION == CONFINED_SOCKET_OPTION, "services ask the walls by it");

static const struct {
    const char *name, *program;
} hooks[HOOK_COUNT] = {
    [HOOK_SOCKET] = {"sock_create", "tower_socket"},
    [HOOK_CONNECT4] = {"connect4", "tower_connect4"},
    [HOOK_CONNECT6] = {"connect6", "tower_connect6"},
    [HOOK_SENDMSG4] = {"sendmsg4", "tower_sendmsg4"},
    [HOOK_SENDMSG6] = {"sendmsg6", "tower_sendmsg6"},
    [HOOK_EGRESS] = {"egress", "tower_egress"},
    [HOOK_INGRESS] = {"ingress", "tower_ingress"},
    [HOOK_CONNECT_UNIX] = {"connect_unix", "tower_connect_u"},
    [HOOK_SENDMSG_UNIX] = {"sendmsg_unix", "tower_sendmsg_u"},
    [HOOK_LSM_FAMILY] = {"lsm_socket_create", "tower_family"},
    [HOOK_LSM_CONNECT] = {"lsm_socket_connect", "tower_connect_l"},
    [HOOK_LSM_SENDMSG] = {"lsm_socket_sendmsg", "tower_sendmsg_l"},
    [HOOK_TC_LEAVING] = {"tc ingress", "tower_leaving"},
    [HOOK_TC_ENTERING] = {"tc egress", "tower_entering"},
    [HOOK_INJECT] = {"inject", "tower_inject"},
    [HOOK_LSM_STREAM_PEER] = {"lsm_unix_stream_connect", "tower_stream_l"},
    [HOOK_LSM_DGRAM_PEER] = {"lsm_unix_may_send", "tower_dgram_l"},
    [HOOK_CONFINED] = {"getsockopt", "tower_confined"},
    [HOOK_PEER4] = {"getpeername4", "tower_peer4"},
    [HOOK_PEER6] = {"getpeername6", "tower_peer6"},
};

static const char *const map_names[MAP_COUNT] = {
    [MAP_CGROUPS] = "tower_cgroups", [MAP_INTERFACES] = "tower_ifaces",
    [MAP_SOCKETS] = "tower_sockets", [MAP_DROPS] = "tower_drops",
    [MAP_METERS] = "tower_meters",   [MAP_EPOCH] = "tower_epoch",
    [MAP_PROBE] = "tower_probe",     [MAP_CAPTURES] = "tower_captures",
    [MAP_NOTES] = "tower_notes",     [MAP_ARRIVALS] = "tower_arrivals",
    [MAP_LENT_PORTS] = "tower_lent",
};

static const struct {
    const void *(*bytes)(size_t *size);
    bool required;
} objects[] = {
    {cgroup_bpf__elf_bytes, true},
    {interface_bpf__elf_bytes, true},
    {unix_bpf__elf_bytes, false},
    {lsm_bpf__elf_bytes, false},
};

const char *hook_name(enum hook hook)
{
    return hooks[hook].name;
}

__attribute__((format(printf, 2, 0))) static int print_warning(enum libbpf_print_level level,
                                                               const char *format, va_list args)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, args) : 0;
}

static char *map_path(const struct programs *programs, const char *name)
{
    return xasprintf("%s/maps-v%d/%s", programs->folder, TOWER_MAPS_VERSION, name);
}

static int make_folders(const struct programs *programs)
{
    AUTO(free) char *maps = map_path(programs, "");
    struct statfs found;

    if (statfs(BPFFS, &found) < 0 ||
        (found.f_type != BPF_FS_MAGIC &&
         mount("bpf", BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0))
        return -errno;
    return folder_make(maps, 0700);
}

static int program_info(int fd, struct bpf_prog_info *info)
{
    return bpf_obj_get_info_by_fd(fd, info, &(uint32_t){sizeof(*info)});
}

/* libbpf takes over a map that is pinned at its path, and otherwise makes and pins it. */
static void name_pins(struct bpf_object *object, const void *programs)
{
    for (enum map each = 0; each < MAP_COUNT; each++) {
        struct bpf_map *map = bpf_object__find_map_by_name(object, map_names[each]);
        AUTO(free) char *path = map_path(programs, map_names[each]);

        if (map)
            bpf_map__set_pin_path(map, path);
    }
}

static void adopt_object(struct programs *programs, const struct bpf_object *object)
{
    for (enum map each = 0; each < MAP_COUNT; each++) {
        const struct bpf_map *map = bpf_object__find_map_by_name(object, map_names[each]);

        if (map)
            programs->maps[each] = bpf_map__fd(map);
    }
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        struct bpf_program *program = bpf_object__find_program_by_name(object, hooks[hook].program);
        struct bpf_prog_info info = {0};

        if (program && program_info(bpf_program__fd(program), &info) == 0)
            programs->of[hook] = (struct program){bpf_program__fd(program), info.id,
                                                  bpf_program__expected_attach_type(program)};
    }
}

static int load(struct programs *programs, size_t index, struct error *error)
{
    struct slice bytes;

    bytes.ptr = objects[index].bytes(&bytes.len);
    libbpf_set_print(objects[index].required ? print_warning : NULL);

    int r = load_object(bytes, name_pins, programs, &programs->objects[index], error);
    if (r == 0)
        adopt_object(programs, programs->objects[index]);
    libbpf_set_print(NULL);
    return r;
}

/* Its programs also load and attach where the module is built but not started, and never run.
 * The list is read from a mount of the agent's own, since a container may have none. */
static bool lsm_is_active(void)
{
    AUTO(close) int context = fsopen("securityfs", FSOPEN_CLOEXEC);
    AUTO(buffer_release) struct buffer modules = {0};

    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return false;

    AUTO(close) int root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    AUTO(close) int list = root < 0 ? -1 : openat(root, "lsm", O_RDONLY | O_CLOEXEC);
    return list >= 0 && file_read_fd(list, MAX_MODULE_LIST, &modules) == 0 &&
           strstr(buffer_string(&modules), "bpf");
}

int programs_load(struct programs *programs, const char *instance, struct error *error)
{
    *programs = (struct programs){
        .folder = xasprintf(BPFFS "/tower/%s", instance),
        .filter_handle = (uint32_t)digest_add(DIGEST_START, instance, strlen(instance)) | 1};
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        programs->of[hook].fd = -1;

    int r = make_folders(programs);
    if (r < 0)
        return error_set(error, -r,
                         "BPF is unavailable: cannot use bpffs at " BPFFS ": %m. Mount it with "
                         "`mount -t bpf bpf " BPFFS "`, and see `tower doctor`.");

    for (size_t i = 0; i < ARRAY_LEN(objects); i++) {
        r = objects[i].bytes != lsm_bpf__elf_bytes || lsm_is_active() ? load(programs, i, error)
                                                                      : 0;
        if (r < 0 && objects[i].required) {
            error_prefix(error, "BPF is unavailable");
            return r;
        }
        if (r < 0 && strcmp(error->code, VERIFIER_REFUSED) == 0)
            log_warning("pins will leave UNIX sockets open: %s", error->message);
    }
    return 0;
}

void programs_release(struct programs *programs)
{
    for (size_t i = 0; i < ARRAY_LEN(programs->objects); i++)
        bpf_object__close(programs->objects[i]);
    free(programs->folder);
    *programs = (struct programs){0};
}

json_t *programs_reach(const struct programs *programs)
{
    bool has_lsm = programs->of[HOOK_LSM_FAMILY].fd >= 0;

    return json_pack("{s:b,s:b}", "unix_sockets",
                     has_lsm || programs->of[HOOK_CONNECT_UNIX].fd >= 0, "socket_families",
                     has_lsm);
}

int programs_keep_pinned(const struct programs *programs)
{
    int repaired = 0;

    for (enum map each = 0; each < MAP_COUNT; each++) {
        AUTO(free) char *path = map_path(programs, map_names[each]);

        if (access(path, F_OK) == 0)
            continue;

        int r = make_folders(programs);
        if (r == 0)
            r = bpf_obj_pin(programs->maps[each], path);
        if (r < 0)
            return r;
        repaired = 1;
    }
    return repaired;
}

struct program_identity {
    uint8_t tag[BPF_TAG_SIZE];
    uint32_t maps[MAP_COUNT];
};

static int identify(int program_fd, struct program_identity *identity)
{
    struct bpf_prog_info info = {.nr_map_ids = MAP_COUNT, .map_ids = (uintptr_t)identity->maps};
    int r = program_info(program_fd, &info);

    memcpy(identity->tag, info.tag, sizeof(identity->tag));
    return r;
}

bool programs_recognise(const struct programs *programs, enum hook hook, uint32_t program_id)
{
    if (program_id == programs->of[hook].id)
        return true;

    AUTO(close) int fd = bpf_prog_get_fd_by_id(program_id);
    struct program_identity own = {0}, other = {0};

    return fd >= 0 && identify(fd, &other) == 0 && identify(programs->of[hook].fd, &own) == 0 &&
           memcmp(&own, &other, sizeof(own)) == 0;
}
