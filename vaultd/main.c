/* vaultd starts in stages, and holds no key until it has given up root and the network:
 *
 *   1. as root    forks the unsealer, takes the vault's lock and binds its sockets
 *   2. confined   opens the database, and has the unsealer fetch the root key
 *   3. filtered   serves, sealed or not */
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/service.h"
#include "common/keys/keyfile.h"
#include "common/net/socket.h"
#include "vaultd/confine.h"
#include "vaultd/unsealer.h"
#include "vaultd/vault.h"

#define LOCK_PATIENCE (30 * SECOND)

static const char usage[] =
    "Usage: vaultd [--dir DIR] [--dev-root-file FILE | --tpm TCTI] [--private]\n"
    "\n"
    "Holds Tower's root key and stored secrets. `tower up` starts it.\n"
    "\n"
    "  --dir DIR             The instance's folder\n"
    "  --dev-root-file FILE  Read the root key here, not where it was enrolled\n"
    "                        (default: the systemd credential root-key, if there is one)\n"
    "  --tpm TCTI            Reach the enrolled TPM here\n"
    "  --private             Serve one admin, on the socket that is standard input\n"
    "  --help, --version\n";

struct vaultd_options {
    const char *dir;
    struct root_source root;
    bool private;
};

static __attribute__((noreturn)) void leave_with(FILE *stream, const char *text)
{
    fputs(text, stream);
    exit(stream == stdout ? EXIT_SUCCESS : 2);
}

static struct vaultd_options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"dir", required_argument, NULL, 'd'},
        {"dev-root-file", required_argument, NULL, 'f'},
        {"tpm", required_argument, NULL, 't'},
        {"private", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    struct vaultd_options options = {0};

    for (int flag; (flag = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (flag == 'd')
            options.dir = optarg;
        else if (flag == 'f')
            options.root.file = optarg;
        else if (flag == 't')
            options.root.tcti = optarg;
        else if (flag == 'p')
            options.private = true;
        else if (flag == 'v')
            leave_with(stdout, "vaultd " TOWER_VERSION "\n");
        else
            leave_with(flag == 'h' ? stdout : stderr, usage);
    }
    if (optind < argc || (options.root.file && options.root.tcti))
        leave_with(stderr, usage);
    return options;
}

static char *locate_root_file(const char *given)
{
    AUTO(free) char *path = keyfile_locate(given, "root-key");
    AUTO(free) char *here = getcwd(NULL, 0);

    return !path || *path == '/' || !here ? TAKE_PTR(path) : xasprintf("%s/%s", here, path);
}

/* One vaultd at a time. The service waits for a private one, which lasts only for a command. */
static int take_lock(const struct layout *layout, bool private, struct error *error)
{
    const char *folder = layout->state_of[SERVICE_VAULTD];
    uint64_t deadline = clock_monotonic() + LOCK_PATIENCE;
    AUTO(close) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return error_set(error, errno, "cannot open %s: %m", folder);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        AUTO(close) int running = socket_connect_unix(layout->socket_of[SERVICE_VAULTD]);

        if (private || running >= 0 || clock_monotonic() > deadline)
            return error_set_code(error, EBUSY, "busy", "another vaultd is using this vault");
        usleep(20 * MSEC);
    }
    return TAKE_FD(fd);
}

static enum role identify(void *context, const struct caller *caller)
{
    const struct vault *vault = context;

    if (caller->uid == service_uid(SERVICE_GATEWAY))
        return ROLE_GATEWAY;
    return caller->uid == 0 || caller->uid == vault->admin_uid ? ROLE_ADMIN : ROLE_NONE;
}

static void on_close(void *context, struct rpc_peer *peer)
{
    struct vault *vault = context;

    import_abandon(vault, peer);
    if (vault->exporter == peer)
        vault->exporter = NULL;
    if (!vault->follower) /* A private vaultd has served its one admin. */
        sd_event_exit(vault->loop, 0);
}

static int listen_for(struct rpc_server *server, const char *path, uid_t owner, struct error *error)
{
    int r = socket_listen_unix(path, 0600, owner, error);

    if (r < 0)
        return r;
    r = rpc_server_listen(server, r);
    return r < 0 ? error_set(error, -r, "cannot serve %s: %m", path) : 0;
}

static int open_sockets(struct vault *vault, struct rpc_server *server, struct error *error)
{
    AUTO(free) char *admin = xasprintf("%s/admin.sock", vault->layout.run_of[SERVICE_VAULTD]);
    int r = vault_follow_config(vault, error);

    if (r >= 0)
        r = listen_for(server, vault->layout.socket_of[SERVICE_VAULTD],
                       service_uid(SERVICE_GATEWAY), error);
    if (r == 0 && vault->admin_uid)
        r = listen_for(server, admin, vault->admin_uid, error);
    return r;
}

static int adopt_caller(struct rpc_server *server, struct error *error)
{
    int r = rpc_server_adopt(server, (struct channel){.fd = dup(STDIN_FILENO)}, ROLE_ADMIN);

    return r < 0 ? error_set(error, -r, "--private needs a socket as standard input: %m") : 0;
}

static int open_vault(struct vault *vault, struct unsealer *unsealer, bool private,
                      struct error *error)
{
    AUTO(free) char *path = vault_database_path(&vault->layout);
    int r = store_open(path, &vault->store, error);

    if (r >= 0)
        r = store_get_root(vault->store, &vault->record, error);
    if (r < 0)
        return r;
    if (vault->record)
        vault_publish_source(vault);

    r = unsealer_finish(unsealer, vault->record, &vault->root, &vault->why_sealed);
    if (r == 0 || private)
        return 0;
    if (strcmp(vault->why_sealed.code, "root_file") == 0) {
        *error = vault->why_sealed; /* A bad key file is bad input, not a state of the machine. */
        return r;
    }
    log_warning("the vault is sealed: %s", vault->why_sealed.message);
    return 0;
}

static int serve(struct vault *vault, const struct vaultd_options *options,
                 struct unsealer *unsealer, struct error *error)
{
    static const char *const storage_calls[] = {
        FILE_REPLACE_SYSCALLS, "pwrite64", "fdatasync", "ftruncate", "linkat", NULL,
    };
    const struct rpc_options serving = {
        .methods = vault_methods,
        .context = vault,
        .max_message = VAULT_MAX_MESSAGE,
        .identify = identify,
        .on_close = on_close,
        .shortcut = answer_repeated_use,
    };
    AUTO(rpc_server_free) struct rpc_server *server = rpc_server_new(vault->loop, &serving);
    int r = options->private ? adopt_caller(server, error) : open_sockets(vault, server, error);

    if (r >= 0)
        r = confine_network(error);
    if (r < 0)
        return r;
    confine_memory();
    adopt_restored_database(&vault->layout);

    r = service_drop_privileges(SERVICE_VAULTD, error);
    if (r >= 0)
        r = open_vault(vault, unsealer, options->private, error);
    if (r >= 0)
        r = service_filter_syscalls(storage_calls, error);
    if (r >= 0)
        r = service_run(vault->loop, error);
    config_follower_free(TAKE_PTR(vault->follower));
    return r;
}

static int run(struct vault *vault, const struct vaultd_options *options, struct error *error)
{
    struct unsealer unsealer;
    int r = service_prepare(SERVICE_VAULTD, &vault->layout, error);

    if (r >= 0)
        r = unsealer_start(&unsealer, options->root, error);
    if (r < 0)
        return r;

    AUTO(close) int lock = take_lock(&vault->layout, options->private, error);
    if (lock < 0)
        return lock;
    r = sd_event_new(&vault->loop);
    if (r < 0)
        return error_set(error, -r, "cannot make an event loop: %m");
    return serve(vault, options, &unsealer, error);
}

/* The command that started a private vaultd reads this as the answer to its first call. */
static int fail_privately(const struct error *error)
{
    AUTO(buffer_release) struct buffer line = {0};
    AUTO(json_decref)
    json_t *reply = json_pack("{s{ss,so}}", "error", "code", error->code, "message",
                              text_to_json(slice_of(error->message)));

    json_append(&line, reply);
    buffer_append(&line, SLICE("\n"));
    if (send(STDIN_FILENO, line.data, buffer_len(&line), 0) < 0)
        return service_fail(error);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static struct vault vault;
    struct vaultd_options options = parse_options(argc, argv);
    AUTO(free) char *root_file = locate_root_file(options.root.file);
    struct error error;

    prctl(PR_SET_DUMPABLE, 0); /* Now, so that the unsealer inherits it. */
    secret_wipe_json();
    options.root.file = root_file;
    layout_init(&vault.layout, options.dir);

    int r = run(&vault, &options, &error);
    replies_forget(&vault.replies);
    ticket_desk_release(&vault.tickets);
    secret_free(vault.root);
    if (r < 0)
        return options.private ? fail_privately(&error) : service_fail(&error);
    return EXIT_SUCCESS;
}
