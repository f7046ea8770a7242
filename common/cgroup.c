#include "common/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>

int cgroup_hierarchy(const char **folder, struct error *error)
{
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    struct statfs found;

    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (statfs(places[i], &found) == 0 && found.f_type == CGROUP2_SUPER_MAGIC) {
            *folder = places[i];
            return 0;
        }
    }
    return error_set(error, ENOENT,
                     "cgroup v2 is not mounted at /sys/fs/cgroup or /sys/fs/cgroup/unified. Boot "
                     "with systemd.unified_cgroup_hierarchy=1.");
}
