#include "cli/stack/compose.h"

#include <libgen.h>
#include <sys/utsname.h>

#include "cli/base/process.h"
#include "cli/screen/escort.h"
#include "cli/stack/network.h"
#include "cli/vault/enrol.h"
#include "common/base/memory.h"

static void set_taking(const char *name, char *value)
{
    setenv(name, value, true);
    free(value);
}

static char *folder_of(const char *path)
{
    AUTO(free) char *copy = xstrdup(path);

    return xstrdup(dirname(copy));
}

static void set_paths(const struct layout *layout)
{
    set_taking("TOWER_CONFIG_RUN", folder_of(layout->applied));
    setenv("TOWER_GATEWAY_RUN", layout->run_of[SERVICE_GATEWAY], true);
    setenv("TOWER_GATEWAY_STATE", layout->state_of[SERVICE_GATEWAY], true);
    setenv("TOWER_GOVERNOR_RUN", layout->run_of[SERVICE_GOVERNOR], true);
    setenv("TOWER_GOVERNOR_STATE", layout->state_of[SERVICE_GOVERNOR], true);
    setenv("TOWER_VAULTD_RUN", layout->run_of[SERVICE_VAULTD], true);
    setenv("TOWER_VAULTD_STATE", layout->state_of[SERVICE_VAULTD], true);
    set_taking("TOWER_POSTGRES_STATE", stack_path(layout, "postgres"));
    set_taking("TOWER_GATEWAY_KEY", stack_path(layout, "keys/gateway"));
    set_taking("TOWER_PANEL_KEY", stack_path(layout, "keys/panel"));
    set_taking("TOWER_SIGN_IN_KEY", stack_path(layout, "keys/sign-in"));
    set_taking("TOWER_STORE_KEY", stack_path(layout, "keys/store"));
}

static int set_root_key_source(const struct layout *layout, struct error *error)
{
    AUTO(free) char *file = vault_dev_root_file(layout);
    AUTO(free) char *tcti = vault_tcti(layout);
    struct slice kind, device;

    slice_cut(slice_of(tcti), ':', &kind, &device);
    setenv("TOWER_ROOT_KEY", file ?: "/dev/null", true);
    setenv("TOWER_TPM", file ? "/dev/null" : device.len ? device.ptr : "/dev/tpmrm0", true);
    setenv("TOWER_PCR_SIGNATURES", access(TPM_SIGNATURES, F_OK) == 0 ? TPM_SIGNATURES : "/dev/null",
           true);
    setenv("TOWER_VAULTD_FLAGS",
           file ? "--dev-root-file /run/keys/root" : "--tpm device:/dev/tpmrm0", true);
    if (!file && !tcti)
        return error_set(error, ENOENT, "the vault has no root key. Make one with `tower init`.");
    if (!file && !slice_equal(kind, SLICE("device")))
        return error_set(error, ENOTSUP,
                         "vaultd's container has no network, so it cannot reach the TPM at %s. "
                         "Move the root key to a TPM device with `tower vault reseal --tpm`, or to "
                         "a file with `tower vault recover --dev-root-file`.",
                         tcti);
    return 0;
}

int compose_set_variables(const struct stack *stack, struct error *error)
{
    const struct stack_config *settings = &stack->settings;
    struct utsname host = {0};

    uname(&host);
    setenv("TOWER_HOSTNAME", host.nodename, true);
    set_paths(stack->layout);
    setenv("TOWER_FRONTNET", network_prefix(settings, FRONTNET).text, true);
    setenv("TOWER_AGENTNET", network_prefix(settings, AGENTNET).text, true);
    setenv("TOWER_DATANET", network_prefix(settings, DATANET).text, true);
    setenv("TOWER_RUNTIME_IMAGE", settings->image, true);
    set_taking("TOWER_PANEL_PORT", xasprintf("%u", settings->panel_port));
    setenv("TOWER_RUNTIME_TOKEN_KEY", "/dev/null", true);
    setenv("TOWER_RUNTIME_ENV_KEY", "/dev/null", true);

    /* Compose 1 gives up on a request after a minute, which a first start can exceed. */
    setenv("COMPOSE_HTTP_TIMEOUT", "300", false);
    return set_root_key_source(stack->layout, error);
}

static bool has_compose_plugin(void)
{
    static const char *const argv[] = {"sh", "-c", "docker compose version >/dev/null 2>&1", NULL};

    return process_run(argv, NULL) == 0;
}

int compose_run(const struct stack *stack, const char *const *args, struct error *error)
{
    bool gvisor = stack->settings.runtime == STACK_RUNSC && !stack->topology_only;
    AUTO(free) char *file = stack_shared_path(gvisor ? "compose.tower.yaml" : "compose.yaml");
    AUTO(free) char *unpinned = stack_shared_path("compose.topology.yaml");
    AUTO(free) char *folder = folder_of(stack->layout->config);
    const char *const files[] = {file, stack->settings.override,
                                 stack->topology_only ? unpinned : NULL};
    AUTO(free) const char **argv = NULL;
    size_t count = 0;

#define ADD(word) (*ARRAY_PUSH(argv, count) = (word))
    if (has_compose_plugin()) {
        ADD("docker");
        ADD("compose");
    } else {
        ADD("docker-compose");
    }
    ADD("--project-name=tower");
    ADD("--project-directory");
    ADD(folder);
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        if (files[i]) {
            ADD("--file");
            ADD(files[i]);
        }
    }
    while (*args)
        ADD(*args++);
    ADD(NULL);
#undef ADD

    fflush(stdout);

    int r = escort_run(argv);
    if (r < 0)
        return error_set(error, -r,
                         "cannot run Docker Compose: %m. Install it; scripts/10-docker.sh does.");
    return r;
}
