#include "agent/bpf/wall.h"

#include <bpf/bpf.h>

#include "agent/base/digest.h"
#include "agent/bpf/hooks.h"
#include "common/base/memory.h"
#include "common/files/file.h"

union policy {
    struct tower_cgroup_policy cgroup;
    struct tower_interface_policy interface;
};

/* Where a pin's policy is kept. */
struct policy_slot {
    int map;
    union {
        uint64_t cgroup_id;
        uint32_t ifindex;
    } key;
};

static struct policy_slot slot_of(const struct programs *programs, const struct pin *pin)
{
    if (spec_is_on_cgroup(&pin->spec))
        return (struct policy_slot){programs->maps[MAP_CGROUPS], {.cgroup_id = pin->raised.target}};
    return (struct policy_slot){programs->maps[MAP_INTERFACES], {.ifindex = pin->raised.target}};
}

static void fill_cgroup_policy(struct tower_cgroup_policy *policy, const struct pin *pin)
{
    const struct spec *spec = &pin->spec;

    policy->pin = pin->id;
    policy->netns_cookie = pin->netns_cookie;
    if (spec->kind == PIN_SANDBOX)
        policy->loopback = TOWER_LOOPBACK_ONLY_NETNS;
    else if (spec->allow_loopback)
        policy->loopback = TOWER_LOOPBACK_EXCEPT_NETNS;

    policy->any_unix = spec->any_unix;
    policy->unix_path_count = spec->unix_path_count;
    memcpy(policy->unix_paths, spec->unix_paths, sizeof(policy->unix_paths));
    policy->peer_count = spec_listed_flows(spec);
    for (size_t i = 0; i < policy->peer_count; i++) {
        policy->peers[i].address = spec->flows[i].to.address;
        policy->peers[i].port = spec->flows[i].port;
        policy->peers[i].is_gateway = spec->flows[i].is_gateway;
    }
}

static void fill_interface_policy(struct tower_interface_policy *policy, const struct pin *pin)
{
    policy->pin = pin->id;
    policy->is_bridge = pin->spec.kind == PIN_BRIDGE;
    policy->has_ipv6 = spec_has_ipv6(&pin->spec);
    policy->flow_count = pin->spec.flow_count;
    memcpy(policy->flows, pin->spec.flows, sizeof(policy->flows));
}

static int write_policy(const struct programs *programs, struct pin *pin)
{
    struct policy_slot slot = slot_of(programs, pin);
    union policy policy;

    memset(&policy, 0, sizeof(policy));
    if (spec_is_on_cgroup(&pin->spec))
        fill_cgroup_policy(&policy.cgroup, pin);
    else
        fill_interface_policy(&policy.interface, pin);

    int r = bpf_map_update_elem(slot.map, &slot.key, &policy, BPF_ANY);
    if (r == 0)
        pin->raised.policy_digest = digest_add(DIGEST_START, &policy, sizeof(policy));
    return r;
}

static bool policy_changed(const struct programs *programs, const struct pin *pin)
{
    struct policy_slot slot = slot_of(programs, pin);
    union policy policy;

    memset(&policy, 0, sizeof(policy));
    return bpf_map_lookup_elem(slot.map, &slot.key, &policy) < 0 ||
           digest_add(DIGEST_START, &policy, sizeof(policy)) != pin->raised.policy_digest;
}

/* In a sandbox, seccomp closes the other families. */
static bool is_wanted(const struct programs *programs, const struct spec *spec, enum hook hook)
{
    bool judges_unix = spec->kind == PIN_CGROUP && !spec->any_unix;

    if (programs->of[hook].fd < 0)
        return false;
    switch (hook) {
    case HOOK_CONNECT_UNIX:
    case HOOK_SENDMSG_UNIX:
        return judges_unix;
    case HOOK_LSM_CONNECT:
    case HOOK_LSM_SENDMSG:
        return judges_unix && programs->of[HOOK_CONNECT_UNIX].fd < 0;
    case HOOK_LSM_FAMILY:
        return spec->kind == PIN_CGROUP;
    case HOOK_LSM_STREAM_PEER:
    case HOOK_LSM_DGRAM_PEER:
        return spec->kind == PIN_SANDBOX;
    case HOOK_PEER4:
    case HOOK_PEER6:
        return spec_is_on_cgroup(spec) && *spec->capture;
    case HOOK_TC_LEAVING:
    case HOOK_TC_ENTERING:
        return !spec_is_on_cgroup(spec);
    case HOOK_INJECT:
        return false;
    default:
        return spec_is_on_cgroup(spec);
    }
}

static int set_hook(const struct programs *programs, struct pin *pin, enum hook hook,
                    struct error *error)
{
    int r = 0;

    if (is_wanted(programs, &pin->spec, hook))
        r = hook_attach(programs, pin, hook);
    else if (pin->raised.programs[hook])
        hook_detach(programs, pin, hook);
    if (r < 0)
        return error_set(error, -r, "cannot attach the BPF program for %s: %m. %s", hook_name(hook),
                         spec_is_on_cgroup(&pin->spec)
                             ? "`bpftool cgroup tree` shows any program that claims the hook alone."
                             : "It takes sch_ingress, cls_bpf, and no other classifier at pref 1.");
    return 0;
}

static int write_maps(const struct programs *programs, struct pin *pin, struct error *error)
{
    int r = bpf_map_update_elem(programs->maps[MAP_METERS], &pin->id, &(struct tower_meter){0},
                                BPF_NOEXIST);

    if (r == 0)
        tally_restart(&pin->account.tallies[LAYER_BPF]);
    if (r == 0 || r == -EEXIST)
        r = write_policy(programs, pin);
    return r < 0 ? error_set(error, -r, "cannot write the BPF maps: %m") : 0;
}

/* The policy goes in before the hooks that read it, so allowed traffic never stumbles. */
int bpf_wall_raise(const struct programs *programs, struct pin *pin, struct error *error)
{
    int r = set_hook(programs, pin, HOOK_SOCKET, error);

    if (r == 0)
        r = write_maps(programs, pin, error);
    for (enum hook hook = HOOK_SOCKET + 1; r == 0 && hook < HOOK_COUNT; hook++)
        r = set_hook(programs, pin, hook, error);
    return r;
}

bool bpf_wall_changed(const struct programs *programs, struct pin *pin, struct error *change)
{
    AUTO(buffer_release) struct buffer hooks = {0};
    uint64_t drops;

    hooks_list_lost(programs, pin, &hooks);
    if (buffer_len(&hooks))
        return error_set(change, EIO, "removed or replaced: %s", buffer_string(&hooks));
    if (!pin->raised.policy_digest)
        return false;
    if (policy_changed(programs, pin))
        return error_set(change, EIO, "the policy in the map was changed");
    if (bpf_wall_count(programs, pin, &drops) == -ENOENT)
        return error_set(change, EIO, "the count of drops was removed");
    return false;
}

void bpf_wall_lower(const struct programs *programs, struct pin *pin)
{
    AUTO(free) char *folder = xasprintf("%s/%s", programs->folder, pin->id.text);

    if (spec_is_on_cgroup(&pin->spec)) {
        folder_remove(folder);
    } else if (pin->raised.target) {
        struct policy_slot slot = slot_of(programs, pin);

        hook_detach(programs, pin, HOOK_TC_LEAVING);
        hook_detach(programs, pin, HOOK_TC_ENTERING);
        bpf_map_delete_elem(slot.map, &slot.key);
    }
    bpf_map_delete_elem(programs->maps[MAP_METERS], &pin->id);
    bpf_map_delete_elem(programs->maps[MAP_CAPTURES], &pin->id);
    memset(pin->raised.programs, 0, sizeof(pin->raised.programs));
    pin->raised.policy_digest = 0;
}

/* Closing alone would do, but an unpinned link lingers for a moment. */
void bpf_wall_let_go(struct pin *pin)
{
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        if (pin->links[hook] >= 0)
            bpf_link_detach(pin->links[hook]);
        auto_close(&pin->links[hook]);
    }
}

int bpf_wall_count(const struct programs *programs, const struct pin *pin, uint64_t *drops)
{
    struct tower_meter meter = {0};
    int r = bpf_map_lookup_elem(programs->maps[MAP_METERS], &pin->id, &meter);

    *drops = meter.drops;
    return r;
}

static uint32_t start_epoch(const struct programs *programs)
{
    uint32_t zero = 0, epoch = 0;

    bpf_map_lookup_elem(programs->maps[MAP_EPOCH], &zero, &epoch);
    epoch++;
    bpf_map_update_elem(programs->maps[MAP_EPOCH], &zero, &epoch, BPF_ANY);
    return epoch;
}

/* Keys are listed before any is deleted, which would send the walk back to its start. */
void bpf_take_drops(const struct programs *programs,
                    void (*take)(const struct tower_drop *drop, uint64_t count, void *context),
                    void *context)
{
    int map = programs->maps[MAP_DROPS];
    uint32_t epoch = start_epoch(programs);
    AUTO(free) struct tower_drop *ended = NULL;
    size_t ended_count = 0;
    struct tower_drop key;

    for (int r = bpf_map_get_next_key(map, NULL, &key); r == 0;
         r = bpf_map_get_next_key(map, &key, &key))
        if (key.epoch != epoch)
            *ARRAY_PUSH(ended, ended_count) = key;

    for (size_t i = 0; i < ended_count; i++) {
        uint64_t count = 0;

        if (bpf_map_lookup_and_delete_elem(map, &ended[i], &count) == 0 && count > 0)
            take(&ended[i], count, context);
    }
}
