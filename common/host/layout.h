/* Where an instance keeps things, and who owns them. docs/architecture.md has the table. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In the order in which they start. The panel runs only on request. */
enum service {
    SERVICE_VAULTD,
    SERVICE_GOVERNOR,
    SERVICE_GATEWAY,
    SERVICE_AGENT,
    SERVICE_SANDBOX,
    SERVICE_PANEL,
    SERVICE_COUNT,
};
#define CORE_SERVICE_COUNT SERVICE_PANEL

const char *service_name(enum service service);    /* "gateway" */
const char *service_program(enum service service); /* "tower-gateway" */

/* The service's system user where one exists, else a fixed id that needs no account. Its group
 * has the same number unless the account says otherwise. The agent and the sandbox service are
 * root. */
uid_t service_uid(enum service service);
gid_t service_gid(enum service service);

struct layout {
    char *dir;         /* Absolute. NULL for the system instance. */
    char instance[16]; /* "system", or eight hex digits of `dir`: names kernel objects. */
    char *config;      /* tower.yaml */
    char *applied;     /* The configuration in force; see config_load_applied(). */
    char *run, *state, *logs;
    char *run_of[SERVICE_COUNT];    /* Sockets. Owned by the service, mode 0711. */
    char *state_of[SERVICE_COUNT];  /* Owned by the service, mode 0700. */
    char *socket_of[SERVICE_COUNT]; /* JSON calls; see rpc.h. */
    char *verdict_socket;           /* The governor's frames; see frame.h. */
    char *granted_addresses;        /* From the governor to the agent; see agent/walls/capture.h. */
    char *keepers;                  /* Holds ID.sock for each run. Only root may enter. */
};

/* `dir` is the value of --dir, or NULL for TOWER_DIR and then the system instance. */
void layout_init(struct layout *layout, const char *dir);

/* Changes into `dir` and makes every other path relative to it. A service can then work under a
 * folder that its own user may not cross, such as /root, as long as it never resolves them. */
int layout_enter(struct layout *layout);

/* Where the keeper of a run listens. The caller frees it. */
char *layout_keeper_socket(const struct layout *layout, const char *sandbox);

void layout_release(struct layout *layout);
