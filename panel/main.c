/* tower-panel: the web page and its JSON API. */
#include <getopt.h>

#include "common/base/memory.h"
#include "common/host/service.h"
#include "common/keys/keyfile.h"
#include "panel/door.h"
#include "panel/server.h"

#define EXIT_USAGE 2

DEFINE_AUTO(sd_event *, sd_event_unref)

static const char usage[] =
    "Usage: tower-panel [FLAGS]\n"
    "Serves Tower's web page, and prints the URL that signs in to it.\n\n"
    "  --dir DIR                 The instance's folder\n"
    "  --listen ADDR:PORT        Default: 127.0.0.1:8472\n"
    "  --key-file FILE           The sign-in key, 64 hex digits; default: a new one\n"
    "  --public-url URL          The page's URL behind a reverse proxy\n"
    "  --governor ADDR:PORT      Reach the governor over TCP\n"
    "  --governor-key-file FILE  The panel's key for that\n"
    "  --actor NAME              Who the audit log says made changes\n"
    "  --help, --version\n\n"
    "Example: tower-panel --listen 127.0.0.1:9000\n";

enum option_id { DIR, LISTEN, KEY_FILE, PUBLIC_URL, GOVERNOR, GOVERNOR_KEY, ACTOR, HELP, VERSION };

static const struct option options[] = {
    [DIR] = {"dir", required_argument},
    [LISTEN] = {"listen", required_argument},
    [KEY_FILE] = {"key-file", required_argument},
    [PUBLIC_URL] = {"public-url", required_argument},
    [GOVERNOR] = {"governor", required_argument},
    [GOVERNOR_KEY] = {"governor-key-file", required_argument},
    [ACTOR] = {"actor", required_argument},
    [HELP] = {"help", no_argument},
    [VERSION] = {"version", no_argument},
    {0},
};

struct panel {
    const char *given[ARRAY_LEN(options)];
    struct layout layout;
    struct door door;
    struct server server;
    char *key_file; /* NULL if the sign-in key is made for this process. */
    struct secret *governor_key;
    union socket_address address;
};

static bool parse_options(const char **given, int argc, char **argv)
{
    int found, id;

    while ((found = getopt_long(argc, argv, "", options, &id)) == 0)
        given[id] = optarg ? optarg : "";
    return found == -1 && optind == argc;
}

static int load_access(struct panel *panel, struct error *error)
{
    AUTO(secret_free) struct secret *key = NULL;
    const char *url = panel->given[PUBLIC_URL];
    int status = 0;

    panel->key_file = keyfile_locate(panel->given[KEY_FILE], "sign-in-key");
    if (panel->key_file)
        status = keyfile_read_hex(panel->key_file, &key, error);
    else
        key = secret_random(ACCESS_KEY_BYTES);
    if (status < 0)
        return status;
    access_init(&panel->server.access, key);
    return url ? url_parse(slice_of(url), &panel->server.access.public_url, error) : 0;
}

static int find_governor(struct panel *panel, struct error *error)
{
    struct governor_contact *governor = &panel->server.api.governor;
    AUTO(free) char *key_file = keyfile_locate(panel->given[GOVERNOR_KEY], "governor-key");
    union socket_address checked;

    *governor = (struct governor_contact){&panel->layout, panel->given[GOVERNOR]};
    if (governor->address ? !key_file : panel->given[GOVERNOR_KEY] != NULL)
        return error_set(error, EINVAL, "give --governor and --governor-key-file together");
    if (!governor->address) {
        int status = layout_enter(&panel->layout);

        return status < 0 ? error_set(error, -status,
                                      "cannot enter %s: %m. Check --dir, or run `tower init`.",
                                      panel->layout.dir)
                          : 0;
    }

    int status = socket_address_parse(governor->address, &checked, error);
    if (status == 0)
        status = keyfile_read_hex(key_file, &panel->governor_key, error);
    governor->key = (struct role_key){ROLE_PANEL, panel->governor_key};
    return status;
}

/* A key from a file outlives this process, so it stays out of logs. */
static void print_url(const struct panel *panel)
{
    struct address_text address = socket_address_format(&panel->address);
    const struct access *access = &panel->server.access;

    if (panel->given[PUBLIC_URL])
        printf("%s://%s", access->public_url.tls ? "https" : "http",
               url_authority(&access->public_url).text);
    else
        printf("http://%s", address.text);
    if (panel->key_file)
        printf("/?key=KEY, where KEY is in %s\n", panel->key_file);
    else
        printf("/?key=%s\n", access->key->bytes);
    fflush(stdout);
}

static int serve(struct panel *panel, struct error *error)
{
    AUTO(sd_event_unref) sd_event *loop = NULL;
    int status = socket_address_parse(panel->given[LISTEN], &panel->address, error);

    if (status == 0)
        status = load_access(panel, error);
    if (status == 0)
        status = find_governor(panel, error);
    if (status < 0)
        return status;

    service_hold_signals();
    status = sd_event_new(&loop);
    if (status < 0)
        return error_set(error, -status, "cannot make an event loop: %m");
    panel->door = (struct door){
        .unwelcome = service_uid(SERVICE_GATEWAY),
        .admit = server_adopt,
        .context = &panel->server,
    };
    status = door_open(&panel->door, loop, &panel->address, error);
    if (status == 0)
        status = service_drop_privileges(SERVICE_PANEL, error);
    if (status == 0)
        status = service_filter_syscalls(
            (const char *[]){panel->given[GOVERNOR] ? "socket" : NULL, NULL}, error);
    if (status == 0)
        status = server_start(&panel->server, error);
    if (status < 0)
        return status;
    print_url(panel);
    return service_run(loop, error);
}

int main(int argc, char **argv)
{
    static struct panel panel = {.given = {[LISTEN] = "127.0.0.1:8472", [ACTOR] = "panel"}};
    struct error error;

    if (!parse_options(panel.given, argc, argv)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (panel.given[HELP] || panel.given[VERSION]) {
        fputs(panel.given[HELP] ? usage : "tower-panel " TOWER_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }

    layout_init(&panel.layout, panel.given[DIR]);
    panel.server.api.actor = panel.given[ACTOR];
    int status = serve(&panel, &error);
    server_stop(&panel.server);
    return status < 0 ? service_fail(&error) : EXIT_SUCCESS;
}
