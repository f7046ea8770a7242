#include "governor/state/options.h"

#include <getopt.h>

#include "common/base/log.h"
#include "common/base/memory.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: tower-governor [--dir DIR] [FLAG]...\n"
    "\n"
    "Decides each of the gateway's requests and records it. `tower up` starts it.\n"
    "\n"
    "  --dir DIR                   The instance's folder\n"
    "  --listen ADDR:PORT          Also serve on TCP, to the roles that have a key\n"
    "  --gateway-key-file FILE     A role's key for TCP: 64 hex digits\n"
    "  --agent-key-file FILE\n"
    "  --panel-key-file FILE\n"
    "  --admin-key-file FILE\n"
    "  --store URL                 Use this PostgreSQL database, whatever `store:` says\n"
    "  --store-password-file FILE  Its password\n"
    "  --offline                   For `tower log`: answer queries on standard input\n"
    "  --explain JSON              For `tower explain`: judge one request by tower.yaml\n"
    "  --help, --version\n"
    "\n"
    "Example: tower-governor --listen 0.0.0.0:8472 --gateway-key-file /run/secrets/gateway\n";

static const struct option flags[] = {
    {"dir", required_argument, NULL, 'd'},
    {"listen", required_argument, NULL, 'l'},
    {"gateway-key-file", required_argument, NULL, 'G'},
    {"agent-key-file", required_argument, NULL, 'A'},
    {"panel-key-file", required_argument, NULL, 'P'},
    {"admin-key-file", required_argument, NULL, 'R'},
    {"store", required_argument, NULL, 's'},
    {"store-password-file", required_argument, NULL, 'S'},
    {"offline", no_argument, NULL, 'o'},
    {"explain", required_argument, NULL, 'e'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static __attribute__((noreturn)) void exit_usage(const char *problem)
{
    if (problem)
        log_error("%s", problem);
    fputs("Try `tower-governor --help`.\n", stderr);
    exit(EXIT_USAGE);
}

/* The service changes its working folder before it opens the file. */
static const char *absolute(const char *path)
{
    AUTO(free) char *here = get_current_dir_name();

    return *path == '/' || !here ? path : xasprintf("%s/%s", here, path);
}

static void take_flag(int flag, struct governor_options *options)
{
    struct error error;

    switch (flag) {
    case 'd':
        options->dir = optarg;
        break;
    case 'l':
        if (socket_address_parse(optarg, &options->listen, &error) < 0)
            exit_usage(error.message);
        break;
    case 'G':
        options->key_files.gateway = absolute(optarg);
        break;
    case 'A':
        options->key_files.agent = absolute(optarg);
        break;
    case 'P':
        options->key_files.panel = absolute(optarg);
        break;
    case 'R':
        options->key_files.admin = absolute(optarg);
        break;
    case 's':
        if (store_check_url(optarg, &error) < 0)
            exit_usage(error.message);
        options->store = optarg;
        break;
    case 'S':
        options->store_password_file = absolute(optarg);
        break;
    case 'o':
        options->offline = true;
        break;
    case 'e':
        options->explain = optarg;
        break;
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    case 'V':
        puts("tower-governor " TOWER_VERSION);
        exit(EXIT_SUCCESS);
    default:
        exit_usage(NULL);
    }
}

void options_parse(int argc, char **argv, struct governor_options *options)
{
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) >= 0;)
        take_flag(flag, options);
    if (optind < argc)
        exit_usage("tower-governor takes flags only");
}

void options_override(const struct governor_options *options, struct config *config)
{
    struct role_key_files *files = &config->governor.key_files;

    if (options->listen.any.sa_family != AF_UNSPEC)
        config->governor.listen = options->listen;
    files->gateway = options->key_files.gateway ?: files->gateway;
    files->agent = options->key_files.agent ?: files->agent;
    files->panel = options->key_files.panel ?: files->panel;
    files->admin = options->key_files.admin ?: files->admin;
    config->store.url = options->store ?: config->store.url;
    config->store.password_file = options->store_password_file ?: config->store.password_file;
}
