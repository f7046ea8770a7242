#include "cli/run/account.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>

#include "common/layout.h"
#include "common/memory.h"
#include "common/text.h"

#define NOBODY "65534"
#define SPARE_HOME "/run/home"

static const char *default_user(void)
{
    const char *caller = getenv("SUDO_UID");

    return caller && *caller && strcmp(caller, "0") != 0 ? caller : NOBODY;
}

static int check_unprivileged(uid_t uid, struct error *error)
{
    if (uid == 0)
        return error_set(error, EPERM,
                         "a sandbox cannot run as root, who owns the system's files. "
                         "Name another user with --user");
    for (enum service service = 0; service < SERVICE_COUNT; service++)
        if (service_uid(service) == uid)
            return error_set(error, EPERM,
                             "a sandbox cannot run as the user of Tower's %s. "
                             "Name another user with --user",
                             service_name(service));
    return 0;
}

/* A home under /home keeps its path, so that folders added from it turn up under ~. */
static const char *home_of(const struct passwd *entry)
{
    if (!entry || !slice_starts_with(slice_of(entry->pw_dir), SLICE("/home/")))
        return SPARE_HOME;
    return access(entry->pw_dir, F_OK) == 0 ? entry->pw_dir : SPARE_HOME;
}

int account_choose(const char *wanted, struct account *account, struct error *error)
{
    const char *user = wanted ? wanted : default_user();
    uint64_t number = 0;
    bool numeric = text_parse_uint(slice_of(user), (uid_t)-2, &number) == 0;
    const struct passwd *entry = numeric ? getpwuid(number) : getpwnam(user);

    if (!entry && !numeric)
        return error_set(error, ENOENT, "there is no user '%s'. Give --user a name or a uid", user);

    *account = (struct account){
        .uid = entry ? entry->pw_uid : number,
        .gid = entry ? entry->pw_gid : number,
        .name = xstrdup(entry ? entry->pw_name : "sandbox"),
        .home = xstrdup(home_of(entry)),
    };
    const struct group *group = getgrgid(account->gid);
    account->group = xstrdup(group ? group->gr_name : account->name);
    return check_unprivileged(account->uid, error);
}

bool account_may(const struct account *account, const char *path, int mode)
{
    AUTO(close) int fd = open(path, O_PATH | O_CLOEXEC);
    gid_t own_gid = setfsgid(account->gid);
    uid_t own_uid = setfsuid(account->uid);
    bool allowed = faccessat(fd, "", mode, AT_EMPTY_PATH | AT_EACCESS) == 0;

    setfsuid(own_uid);
    setfsgid(own_gid);
    return allowed;
}

void account_release(struct account *account)
{
    free(account->name);
    free(account->group);
    free(account->home);
    *account = (struct account){0};
}
