/* What a pin is on and what it allows, as docs/agent-protocol.md writes it. */
#pragma once

#include "bpf/types.h"
#include "common/base/text.h"
#include "common/net/address.h"

enum pin_kind { PIN_CGROUP, PIN_INTERFACE, PIN_BRIDGE, PIN_SANDBOX };

struct spec {
    enum pin_kind kind;
    char target[1024]; /* A cgroup's folder, or the name of an interface. */

    /* An entry of `allow` is a TCP flow from anywhere to one address. */
    struct tower_flow flows[TOWER_MAX_FLOWS];
    size_t flow_count;

    struct tower_path unix_paths[TOWER_MAX_UNIX_PATHS];
    size_t unix_path_count;
    bool any_unix, allow_loopback, transient;

    /* The operator whose allowed connections are captured, or empty. For a container the first flow
     * then leads to the gateway, and a last one is added for its resolver. */
    char capture[64];
};

int spec_parse(json_t *object, struct spec *spec, struct error *error);
json_t *spec_to_json(const struct spec *spec);

/* The field that holds the target: "cgroup", "interface" or "bridge". */
const char *spec_target_field(const struct spec *spec);

/* The same for the same target, since it names kernel objects that outlive the agent. */
struct tower_id spec_id(const struct spec *spec);

/* The flows that were given. */
size_t spec_listed_flows(const struct spec *spec);

bool spec_is_on_cgroup(const struct spec *spec);
bool spec_has_ipv6(const struct spec *spec);
