#include "sandbox/identity.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/host/layout.h"

DEFINE_AUTO(cap_t, cap_free)

/* clang-format off */
static const char *const powerful_groups[] = {
    /* As good as root */
    "root", "sudo", "wheel", "admin", "disk", "kmem", "docker", "podman", "containerd", "lxd",
    "incus", "incus-admin", "libvirt", "libvirt-qemu", "microk8s", "lpadmin",
    /* Keys, logs and mail */
    "shadow", "ssl-cert", "tss", "adm", "syslog", "systemd-journal", "mail", "backup", "operator",
    /* Devices and the network */
    "kvm", "input", "tty", "netdev", "wireshark",
};
/* clang-format on */

static bool gives_power(gid_t gid)
{
    const struct group *entry = getgrgid(gid);

    for (enum service each = 0; each < SERVICE_COUNT; each++)
        if (service_gid(each) == gid)
            return true;
    for (size_t i = 0; entry && i < ARRAY_LEN(powerful_groups); i++)
        if (strcmp(entry->gr_name, powerful_groups[i]) == 0)
            return true;
    return false;
}

static void take_groups(struct user_identity *identity, gid_t primary, const gid_t *others,
                        size_t count)
{
    if (!gives_power(primary))
        *ARRAY_PUSH(identity->groups, identity->group_count) = primary;
    for (size_t i = 0; i < count; i++)
        if (others[i] != primary && !gives_power(others[i]))
            *ARRAY_PUSH(identity->groups, identity->group_count) = others[i];
}

static void look_up_groups(struct user_identity *identity)
{
    AUTO(free) gid_t *groups = xcalloc(NGROUPS_MAX, sizeof(*groups));
    const struct passwd *entry = getpwuid(identity->uid);
    gid_t primary = entry ? entry->pw_gid : identity->uid;
    int count = NGROUPS_MAX;

    if (!entry || getgrouplist(entry->pw_name, primary, groups, &count) < 0)
        count = 0;
    take_groups(identity, primary, groups, count);
}

static int check_unprivileged(json_int_t uid, struct error *error)
{
    if (uid <= 0 || uid >= (uid_t)-1)
        return error_set(error, EPERM,
                         "a sandbox cannot run as root, who owns the system's files. "
                         "Name another user with --user");
    for (enum service each = 0; each < SERVICE_COUNT; each++)
        if (service_uid(each) == uid)
            return error_set(error, EPERM,
                             "a sandbox cannot run as the user of Tower's %s. "
                             "Name another user with --user",
                             service_name(each));
    return 0;
}

int identity_choose(const struct caller *caller, const json_t *wanted,
                    struct user_identity *identity, struct error *error)
{
    json_int_t uid = wanted ? json_integer_value(wanted) : caller->uid;

    if (caller->uid != 0 && uid != caller->uid)
        return error_set_code(error, EPERM, "forbidden",
                              "only root may run as another user. Leave out --user");
    if (check_unprivileged(uid, error) < 0)
        return -EPERM;

    *identity = (struct user_identity){.uid = uid};
    if (caller->uid == 0)
        look_up_groups(identity);
    else
        take_groups(identity, caller->gid, caller->groups, caller->group_count);
    if (identity->group_count == 0)
        return error_set(error, EPERM,
                         "uid %u is only in groups that give power, and a sandbox keeps none of "
                         "those. Add the user to an ordinary group",
                         identity->uid);
    return 0;
}

json_t *identity_groups(const struct user_identity *identity)
{
    json_t *groups = json_array();

    for (size_t i = 0; i < identity->group_count; i++) {
        const struct group *entry = getgrgid(identity->groups[i]);

        json_array_append_new(groups,
                              json_pack("{s:I,s:o*}", "gid", (json_int_t)identity->groups[i],
                                        "name", entry ? json_string(entry->gr_name) : NULL));
    }
    return groups;
}

char *identity_name(uid_t uid)
{
    const struct passwd *entry = getpwuid(uid);

    return entry ? xstrdup(entry->pw_name) : xasprintf("%u", uid);
}

int identity_keep_only(cap_value_t kept)
{
    AUTO(cap_free) cap_t set = cap_init();

    if (kept != NO_CAPABILITY && (cap_set_flag(set, CAP_PERMITTED, 1, &kept, CAP_SET) < 0 ||
                                  cap_set_flag(set, CAP_EFFECTIVE, 1, &kept, CAP_SET) < 0))
        return -1;
    if (cap_set_proc(set) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

int identity_become(const struct user_identity *identity, cap_value_t kept)
{
    uid_t uid = identity->uid;
    gid_t gid = identity->groups[0];

    for (cap_value_t each = 0; each < cap_max_bits(); each++)
        if (cap_drop_bound(each) < 0)
            return -1;
    if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 ||
        setgroups(identity->group_count - 1, identity->groups + 1) < 0 ||
        setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return -1;
    return identity_keep_only(kept);
}
