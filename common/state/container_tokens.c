#include "common/state/container_tokens.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>

#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/host/cgroup.h"

#define VERSION 1

static char *path_of(const struct layout *layout, const char *name)
{
    return xasprintf("%s/stack/tokens/%s", layout->state, name);
}

/* A container that restarts keeps its id. With the token's in the name, a late answer about one
 * start cannot remove the record of the next. */
int container_token_record(const struct layout *layout, const char *container, const char *id,
                           struct error *error)
{
    AUTO(free) char *name = xasprintf("%s.%s", container, id);
    AUTO(free) char *path = path_of(layout, name);
    AUTO(json_decref) json_t *record = json_pack("{s:i,s:s}", "version", VERSION, "id", id);
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0 || flock(fd, LOCK_EX) < 0 || json_dumpfd(record, fd, 0) < 0 || fsync(fd) < 0)
        return error_set(error, errno, "cannot write %s: %m", path);
    return TAKE_FD(fd);
}

json_t *container_tokens_list(const struct layout *layout)
{
    AUTO(free) char *folder_path = path_of(layout, "");
    AUTO(closedir) DIR *folder = opendir(folder_path);
    json_t *records = json_array();

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO(free) char *path = path_of(layout, entry->d_name);
        size_t len = strcspn(entry->d_name, ".");
        AUTO(json_decref) json_t *stored = len > 0 ? json_load_file(path, 0, NULL) : NULL;

        if (json_text_at(stored, "id"))
            json_array_append_new(records,
                                  json_pack("{s:s,s:s%,s:s}", "path", path, "container",
                                            entry->d_name, len, "id", json_text_at(stored, "id")));
    }
    return records;
}

/* The cgroup is ID, or docker-ID.scope under systemd. */
static bool has_processes(const char *container)
{
    const char *hierarchy;
    struct error ignored;
    glob_t found;

    if (cgroup_hierarchy(&hierarchy, &ignored) < 0)
        return false;

    AUTO(free) char *pattern = xasprintf("%s" RUNTIME_CGROUP "/*%s*", hierarchy, container);
    bool populated = glob(pattern, 0, NULL, &found) == 0 &&
                     cgroup_number(found.gl_pathv[0], "cgroup.events", "populated") == 1;
    globfree(&found);
    return populated;
}

bool container_token_is_orphaned(const json_t *record)
{
    const char *container = json_text_at(record, "container");
    AUTO(close) int fd = open(json_text_at(record, "path"), O_RDONLY | O_CLOEXEC);

    return strcmp(container, UNPINNED_CONTAINER) != 0 && fd >= 0 &&
           flock(fd, LOCK_SH | LOCK_NB) == 0 && !has_processes(container);
}

json_t *container_actor(const char *container)
{
    return json_sprintf("container %.12s", container);
}

json_t *container_token_revocation(const json_t *record)
{
    return json_pack("{s:O,s:o}", "id", json_object_get(record, "id"), "actor",
                     container_actor(json_text_at(record, "container")));
}
