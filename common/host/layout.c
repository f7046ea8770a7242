#include "common/host/layout.h"

#include <libgen.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"

static const struct {
    const char *name, *program, *folder, *user;
    uid_t id; /* In a range that neither Debian's adduser nor systemd hands out. */
} services[SERVICE_COUNT] = {
    [SERVICE_VAULTD] = {"vaultd", "vaultd", "vault", "tower-vaultd", 60903},
    [SERVICE_GOVERNOR] = {"governor", "tower-governor", "governor", "tower-governor", 60902},
    [SERVICE_GATEWAY] = {"gateway", "tower-gateway", "gateway", "tower-gateway", 60901},
    [SERVICE_AGENT] = {"agent", "tower-agent", "agent", NULL, 0},
    [SERVICE_SANDBOX] = {"sandbox", "tower-sandbox", "sandbox", NULL, 0},
    [SERVICE_PANEL] = {"panel", "tower-panel", "panel", "tower-panel", 60904},
};

const char *service_name(enum service service)
{
    return services[service].name;
}

const char *service_program(enum service service)
{
    return services[service].program;
}

struct service_account {
    bool known;
    uid_t uid;
    gid_t gid;
};

/* Looked up once: a confined service may no longer reach the user database. */
static const struct service_account *account_of(enum service service)
{
    static struct service_account accounts[SERVICE_COUNT];
    struct service_account *account = &accounts[service];

    if (!account->known) {
        const char *user = services[service].user;
        const struct passwd *entry = user ? getpwnam(user) : NULL;

        account->uid = entry ? entry->pw_uid : services[service].id;
        account->gid = entry ? entry->pw_gid : services[service].id;
        account->known = true;
    }
    return account;
}

uid_t service_uid(enum service service)
{
    return account_of(service)->uid;
}

gid_t service_gid(enum service service)
{
    return account_of(service)->gid;
}

static void fill_service_paths(struct layout *layout, const char *vault_run)
{
    layout->applied = xasprintf("%s/config/applied.json", layout->run);
    for (enum service each = 0; each < SERVICE_COUNT; each++) {
        const char *folder = services[each].folder;

        layout->run_of[each] = each == SERVICE_VAULTD && vault_run
                                   ? xstrdup(vault_run)
                                   : xasprintf("%s/%s", layout->run, folder);
        layout->state_of[each] = xasprintf("%s/%s", layout->state, folder);
        layout->socket_of[each] = xasprintf("%s/%s.sock", layout->run_of[each], service_name(each));
    }
    layout->verdict_socket = xasprintf("%s/verdict.sock", layout->run_of[SERVICE_GOVERNOR]);
    layout->granted_addresses = xasprintf("%s/granted.json", layout->run_of[SERVICE_GOVERNOR]);
    layout->keepers = xasprintf("%s/keepers", layout->run_of[SERVICE_SANDBOX]);
}

static void fill_paths_under(struct layout *layout, const char *base)
{
    layout->config = xasprintf("%s/tower.yaml", base);
    layout->run = xasprintf("%s/run", base);
    layout->state = xasprintf("%s/state", base);
    layout->logs = xasprintf("%s/log", base);
    fill_service_paths(layout, NULL);
}

static void release_paths(struct layout *layout)
{
    for (enum service each = 0; each < SERVICE_COUNT; each++) {
        free(layout->run_of[each]);
        free(layout->state_of[each]);
        free(layout->socket_of[each]);
    }
    free(layout->config);
    free(layout->applied);
    free(layout->run);
    free(layout->state);
    free(layout->logs);
    free(layout->verdict_socket);
    free(layout->granted_addresses);
    free(layout->keepers);
}

/* Like realpath(), but the last parts need not exist yet. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    AUTO(free) char *for_parent = xstrdup(path);
    AUTO(free) char *for_name = xstrdup(path);
    const char *parent = dirname(for_parent);

    if (resolved)
        return resolved;
    if (strcmp(parent, path) == 0)
        return xstrdup(path);

    AUTO(free) char *above = resolve(parent);
    return xasprintf("%s/%s", strcmp(above, "/") == 0 ? "" : above, basename(for_name));
}

/* FNV-1a. Pinned kernel objects carry this name across upgrades, so it must never change. */
static uint32_t hash_of(const char *text)
{
    uint32_t hash = 2166136261U;

    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    return hash;
}

void layout_init(struct layout *layout, const char *dir)
{
    *layout = (struct layout){.instance = "system"};
    if (!dir)
        dir = getenv("TOWER_DIR");

    if (dir && *dir) {
        layout->dir = resolve(dir);
        snprintf(layout->instance, sizeof(layout->instance), "%08x", hash_of(layout->dir));
        fill_paths_under(layout, layout->dir);
        return;
    }
    layout->config = xstrdup("/etc/tower/tower.yaml");
    layout->run = xstrdup("/run/tower");
    layout->state = xstrdup("/var/lib/tower");
    layout->logs = xstrdup("/var/log/tower");
    fill_service_paths(layout, "/run/vault");
}

int layout_enter(struct layout *layout)
{
    if (chdir(layout->dir ? layout->dir : "/") < 0)
        return -errno;
    if (layout->dir) {
        release_paths(layout);
        fill_paths_under(layout, ".");
    }
    return 0;
}

char *layout_keeper_socket(const struct layout *layout, const char *sandbox)
{
    return xasprintf("%s/%s.sock", layout->keepers, sandbox);
}

void layout_release(struct layout *layout)
{
    release_paths(layout);
    free(layout->dir);
    *layout = (struct layout){0};
}
