#include "agent/walls/capture.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/base/flow.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/wire/capture.h"

#define IP_BITS 128
#define MAX_LIST ((size_t)16 << 20)

static const struct in6_addr loopback4 = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

/* A full list ends with all addresses, and the governor then refuses those that are not allowed. */
static void add_range(struct tower_capture *capture, struct tower_network network,
                      struct port_range ports, enum tower_range_kind kind)
{
    if (capture->range_count < TOWER_MAX_RANGES - 1)
        capture->ranges[capture->range_count++] =
            (struct tower_range){network, ports.first, ports.last, kind};
    else if (capture->range_count < TOWER_MAX_RANGES)
        capture->ranges[capture->range_count++] = (struct tower_range){.last_port = UINT16_MAX};
}

/* Loopback is a sandbox's own unless a rule means nothing else, and always a container's own. */
static void add_host(struct tower_capture *capture, const char *text, struct port_range ports,
                     bool of_loopback)
{
    struct host_pattern pattern;
    struct error ignored;

    if (host_pattern_parse(text, &pattern, &(uint16_t){0}, &ignored) < 0 ||
        host_is_loopback(&pattern.host) != of_loopback)
        return;
    if (pattern.kind == PATTERN_RANGE) {
        add_range(capture, network_of(&pattern.host.address, pattern.prefix), ports,
                  of_loopback ? TOWER_RANGE_LOOPBACK : TOWER_RANGE_REMOTE);
    } else if (of_loopback) {
        add_range(capture, network_of(&loopback4, IP_BITS), ports, TOWER_RANGE_LOCALHOST);
        add_range(capture, network_of(&in6addr_loopback, IP_BITS), ports, TOWER_RANGE_LOCALHOST);
    }
}

static void add_allowed(struct tower_capture *capture, const struct operator_config *who,
                        const json_t *granted, bool of_loopback)
{
    const json_t *grant;
    size_t index;

    for (size_t i = 0; i < who->profile->connect_count; i++) {
        const struct connect_rule *rule = &who->profile->connect[i];

        if (connect_rule_is_dialled_by_address(rule) && !rule->rule.deny &&
            rule_applies_in(&rule->rule, who->environment_kind))
            for (size_t each = 0; each < rule->port_count; each++)
                add_host(capture, rule->host, rule->ports[each], of_loopback);
    }
    json_array_foreach(json_object_get(granted, who->name), index, grant) {
        uint16_t port = json_number_at(grant, "port");

        add_host(capture, json_text_at(grant, "host") ?: "", (struct port_range){port, port},
                 of_loopback);
    }
}

int capture_write(const struct agent *agent, const struct pin *pin, struct error *error)
{
    const struct spec *spec = &pin->spec;
    const struct operator_config *who = config_operator(agent->config, slice_of(spec->capture));
    int map = agent->programs.maps[MAP_CAPTURES];
    struct tower_capture capture = {0};

    if (!*spec->capture) {
        bpf_map_delete_elem(map, &pin->id);
        return 0;
    }
    bpf_map_lookup_elem(map, &pin->id, &capture);
    capture = (struct tower_capture){spec->flows[0].to.address, spec->flows[0].port,
                                     spec->kind == PIN_SANDBOX, capture.turn};
    if (capture.is_sandbox) {
        capture.gateway = network_of(&loopback4, IP_BITS).address;
        capture.port = CAPTURE_PORT;
    }
    if (who && capture.is_sandbox)
        add_allowed(&capture, who, agent->granted.by_operator, true);
    if (who)
        add_allowed(&capture, who, agent->granted.by_operator, false);

    int r = bpf_map_update_elem(map, &pin->id, &capture, BPF_ANY);
    return r < 0 ? error_set(error, -r, "cannot write the BPF map of what is captured: %m") : 0;
}

void captures_rewrite(const struct agent *agent)
{
    struct error error;

    for (size_t i = 0; i < agent->pin_count; i++)
        if (agent->pins[i]->raised.target && capture_write(agent, agent->pins[i], &error) < 0)
            log_warning("%s: %s", agent->pins[i]->spec.target, error.message);
}

static int on_new_list(sd_event_source *source, const struct inotify_event *event, void *agent)
{
    (void)source, (void)event;
    captures_follow_grants(agent);
    return 0;
}

/* The folder is the governor's, which may have made it anew, and root follows no link in it. */
void captures_follow_grants(struct agent *agent)
{
    struct granted *granted = &agent->granted;
    AUTO(close)
    int fd = open(agent->layout.granted_addresses, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO(buffer_release) struct buffer text = {0};
    struct stat found;

    if (fd < 0 || fstat(fd, &found) < 0 ||
        (found.st_ino == granted->inode && found.st_ctim.tv_nsec == granted->changed.tv_nsec))
        return;
    sd_event_source_disable_unref(TAKE_PTR(granted->news));
    sd_event_add_inotify(agent->loop, &granted->news, agent->layout.run_of[SERVICE_GOVERNOR],
                         IN_MOVED_TO, on_new_list, agent);
    json_decref(granted->by_operator);
    granted->by_operator =
        file_read_fd(fd, MAX_LIST, &text) < 0 ? NULL : json_loads(buffer_string(&text), 0, NULL);
    granted->changed = found.st_ctim;
    granted->inode = found.st_ino;
    captures_rewrite(agent);
}
