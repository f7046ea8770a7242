#include "cli/base/account.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define NOBODY "65534"
#define SPARE_HOME "/run/home"

static char *default_user(void)
{
    const char *caller = getenv("SUDO_UID");

    if (geteuid() != 0)
        return xasprintf("%u", geteuid());
    return xstrdup(caller && *caller && strcmp(caller, "0") != 0 ? caller : NOBODY);
}

/* System accounts name folders such as /bin, which are no home. */
static char *real_home(const struct passwd *entry)
{
    AUTO(free) char *real = entry ? realpath(entry->pw_dir, NULL) : NULL;
    struct stat status;

    if (!real || strcmp(real, "/") == 0 || stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
        return NULL;
    return status.st_uid == entry->pw_uid || slice_starts_with(slice_of(real), SLICE("/home/"))
               ? TAKE_PTR(real)
               : NULL;
}

int account_choose(const char *wanted, struct user_account *account, struct error *error)
{
    AUTO(free) char *user = wanted ? xstrdup(wanted) : default_user();
    uint64_t number = 0;
    bool numeric = text_parse_uint(slice_of(user), (uid_t)-2, &number) == 0;
    const struct passwd *entry = numeric ? getpwuid(number) : getpwnam(user);
    char *home = real_home(entry);

    if (!entry && !numeric)
        return error_set(error, ENOENT, "there is no user '%s'. Give --user a name or a uid", user);

    *account = (struct user_account){
        .uid = entry ? entry->pw_uid : number,
        .gid = entry ? entry->pw_gid : number,
        .name = xstrdup(entry ? entry->pw_name : "sandbox"),
        .home = home ?: xstrdup(SPARE_HOME),
        .spelled_home = home ? xstrdup(entry->pw_dir) : NULL,
    };
    return 0;
}

int account_join_groups(const struct user_account *account, struct error *error)
{
    if (geteuid() != 0)
        return 0;
    if ((getpwuid(account->uid) ? initgroups(account->name, account->gid) : setgroups(0, NULL)) < 0)
        return error_set(error, errno, "cannot join the groups of %s: %m", account->name);
    return 0;
}

void account_lend_rights(const struct user_account *account)
{
    setfsgid(account ? account->gid : getegid());
    setfsuid(account ? account->uid : geteuid());
}

bool account_may(const struct user_account *account, int fd, int mode)
{
    account_lend_rights(account);
    bool allowed = faccessat(fd, "", mode, AT_EMPTY_PATH | AT_EACCESS) == 0;
    account_lend_rights(NULL);
    return allowed;
}

bool account_may_path(const struct user_account *account, const char *path, int mode)
{
    AUTO(close) int fd = open(path, O_PATH | O_CLOEXEC);

    return account_may(account, fd, mode);
}

int account_become(const struct user_account *account, struct error *error)
{
    uid_t uid = account->uid;
    gid_t gid = account->gid;

    /* It still holds root's terminal and root's connection, so the user may not trace it. */
    if (geteuid() == 0 && (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
                           prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0))
        return error_set(error, errno, "cannot become %s: %m", account->name);
    return 0;
}

void account_release(struct user_account *account)
{
    free(account->name);
    free(account->home);
    free(account->spelled_home);
    *account = (struct user_account){0};
}
