#include "cli/home/project.h"

#include <ctype.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define NAME_BYTES 32
#define HASH_BYTES 8
#define OTHER_PLACE "Set XDG_STATE_HOME to a folder that you may write"

char *project_find(const char *workdir, const struct user_account *account)
{
    AUTO(free) char *folder = xstrdup(workdir);
    struct stat own = {0}, found;

    stat(workdir, &own);
    for (char *end = strchr(folder, '\0'); end && end > folder; end = strrchr(folder, '/')) {
        *end = '\0';

        AUTO(free) char *git = xasprintf("%s/.git", folder);
        if (lstat(git, &found) == 0)
            return xstrdup(found.st_uid == own.st_uid && !view_holds_a_home(folder, account)
                               ? folder
                               : workdir);
    }
    return xstrdup(workdir);
}

int project_open_all(const struct shell *shell, char **folder, struct error *error)
{
    AUTO(free) char *top = shell_state_folder(shell);
    AUTO(free) char *projects = xasprintf("%s/projects", top);
    struct stat status;
    int r = folder_make(top, 0700);

    /* In /var/tmp, someone else may have been first. */
    if (r == 0 && lstat(top, &status) == 0 && status.st_uid != geteuid())
        return error_set(error, EPERM,
                         "%s belongs to uid %u, so it is not private. Remove it, or set "
                         "XDG_STATE_HOME to a folder of your own",
                         top, status.st_uid);
    r = r ?: folder_make(projects, 0700);
    if (r < 0 || !(*folder = realpath(projects, NULL)))
        return error_set(error, r < 0 ? -r : errno, "cannot make %s: %m. " OTHER_PLACE, projects);
    return 0;
}

int project_read_label(const char *state, json_t **label, struct error *error)
{
    AUTO(free) char *path = xasprintf("%s/" PROJECT_LABEL, state);

    *label = json_load_file(path, 0, NULL);
    if (json_number_at(*label, "version") > PROJECT_VERSION)
        return error_set(error, EPROTO,
                         "%s has version %lld, and this Tower reads version %d. Upgrade Tower",
                         path, json_number_at(*label, "version"), PROJECT_VERSION);
    return 0;
}

static char *name_for(const struct layout *layout, const char *operator_name, const char *project)
{
    AUTO(buffer_release) struct buffer key = {0}, name = {0};
    const char *last = strrchr(project, '/') + 1;
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;

    buffer_printf(&key, "%s%c%s%c%s", layout->dir ?: "", 0, operator_name, 0, project);
    /* SHA256() would first spend a millisecond on loading providers. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    SHA256_Init(&context);
    SHA256_Update(&context, buffer_slice(&key).ptr, buffer_len(&key));
    SHA256_Final(hash, &context);
#pragma GCC diagnostic pop

    for (last += strspn(last, "-._"); *last && buffer_len(&name) < NAME_BYTES; last++)
        buffer_printf(&name, "%c", isalnum((uint8_t)*last) || strchr("-._", *last) ? *last : '_');
    buffer_printf(&name, "%s-", buffer_len(&name) ? "" : "project");
    hex_encode(&name, (struct slice){(char *)hash, HASH_BYTES});
    return xstrdup(buffer_string(&name));
}

/* `tower homes --remove` may take the folder away while this waits for the lock. */
static int lock_folder(const char *path)
{
    for (;;) {
        if (mkdir(path, 0700) < 0 && errno != EEXIST)
            return -errno;

        AUTO(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;

        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0 || flock(fd, LOCK_SH) < 0 || fstat(fd, &status) < 0)
            return -errno;
        if (status.st_nlink > 0)
            return futimens(fd, NULL) < 0 ? -errno : TAKE_FD(fd);
    }
}

/* It only describes the folder, so one that a crash has left empty is simply written again. */
static int write_label(const char *state, const struct layout *layout, const char *operator_name,
                       const char *project)
{
    AUTO(free) char *path = xasprintf("%s/" PROJECT_LABEL, state);
    AUTO(json_decref)
    json_t *label = json_pack("{s:i,s:o,s:s,s:o*}", "version", PROJECT_VERSION, "project",
                              path_to_json(project), "operator", operator_name, "instance",
                              path_to_json(layout->dir));

    return json_dump_file(label, path, JSON_COMPACT) < 0 ? -errno : 0;
}

int project_open_state(const struct shell *shell, const struct layout *layout,
                       const char *operator_name, const char *project, char **state,
                       struct error *error)
{
    AUTO(free) char *projects = NULL, *name = name_for(layout, operator_name, project);
    AUTO(json_decref) json_t *label = NULL;
    int r = project_open_all(shell, &projects, error);

    if (r < 0)
        return r;
    *state = xasprintf("%s/%s", projects, name);

    AUTO(close) int lock = lock_folder(*state);
    if (lock < 0)
        return error_set(error, -lock, "cannot make %s: %m. " OTHER_PLACE, *state);
    r = project_read_label(*state, &label, error);
    if (r < 0)
        return r;
    r = label ? 0 : write_label(*state, layout, operator_name, project);
    return r < 0 ? error_set(error, -r, "cannot write in %s: %m. " OTHER_PLACE, *state)
                 : TAKE_FD(lock);
}
