#include "agent/pins.h"

#include <libgen.h>
#include <limits.h>

#include "agent/host/cgroup.h"
#include "agent/state/ledger.h"
#include "agent/walls/walls.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/state/pin_file.h"

/* Who asks for a change, and its audit row once the change is stored. */
struct order {
    const char *actor; /* NULL if it needs no row. */
    struct intent intent;
};

static int store_with(const struct agent *agent, const struct pin *except,
                      const struct admin_action *action, struct intent *intent, struct error *error)
{
    AUTO(json_decref) json_t *specs = json_array();

    for (size_t i = 0; i < agent->pin_count; i++)
        if (!agent->pins[i]->sandbox && agent->pins[i] != except)
            json_array_append_new(specs, spec_to_json(&agent->pins[i]->spec));
    return pin_file_write(&agent->layout, specs, action, intent, error);
}

/* The row goes only once the change has gone. */
static void undo(const struct agent *agent, const struct pin *except, struct order *order)
{
    struct error ignored;

    if (store_with(agent, except, NULL, NULL, &ignored) == 0)
        intent_cancel(&order->intent);
}

static int store(const struct agent *agent, const struct pin *pin, struct order *order,
                 struct error *error)
{
    AUTO(json_decref) json_t *spec = spec_to_json(&pin->spec);
    AUTO(buffer_release) struct buffer subject = {0};

    pin_describe(&subject, spec);

    struct admin_action action = {order->actor, "pin", buffer_string(&subject)};

    return store_with(agent, NULL, order->actor ? &action : NULL, &order->intent, error);
}

static int add(struct agent *agent, const struct spec *spec, struct pin **added,
               struct error *error)
{
    static const struct pin_life stored_life = {pins_tend, pin_to_json};
    struct pin *pin = pin_new(&stored_life, spec_id(spec), spec);

    pin_use_netfilter(pin, &agent->netfilter);
    pin->netns_cookie = agent->netns_cookie;
    walls_find_gateway(agent, pin); /* At a start, another pin's rules may be written first. */

    int r = agent_add(agent, pin, error);
    if (r < 0)
        pin_free(pin);
    else
        *added = pin;
    return r;
}

static void discard(struct agent *agent, struct pin *pin)
{
    agent_remove(agent, pin);
    pin_free(pin);
}

/* One cgroup has one name. One that is gone can still be unpinned by the name that it had. */
static void normalise(struct spec *spec)
{
    AUTO(free) char *real = spec->kind == PIN_CGROUP ? realpath(spec->target, NULL) : NULL;

    if (real && strlen(real) < sizeof(spec->target))
        memcpy(spec->target, real, strlen(real) + 1);
    for (size_t len = strlen(spec->target); len > 1 && spec->target[len - 1] == '/'; len--)
        spec->target[len - 1] = '\0';
}

static bool is_within(const char *folder, const char *top)
{
    size_t len = strlen(top);

    return strncmp(folder, top, len) == 0 && (folder[len] == '\0' || folder[len] == '/');
}

static int check_cgroup(const struct agent *agent, const struct pin *pin, struct error *error)
{
    const char *folder = pin->spec.target;

    if (cgroup_depth(pin->cgroup_fd) == 0 || cgroup_holds(folder, getpid()))
        return error_set_code(error, EINVAL, "bad_params",
                              "Tower itself runs in %s, and would be cut off. Pin a cgroup that "
                              "holds only the runtime.",
                              folder);
    if (is_within(folder, agent->sandbox_parent))
        return error_set_code(error, EINVAL, "bad_params",
                              "%s belongs to `tower run`, which pins its sandboxes itself.",
                              folder);
    return 0;
}

static int find_target(const struct agent *agent, struct pin *pin, uint64_t *target,
                       struct error *error)
{
    int r = walls_locate(pin, target, error);

    if (r < 0 || pin->spec.kind == PIN_BRIDGE)
        return r;
    if (*target == 0)
        return error_set_code(error, ENOENT, "not_found", "there is no %s %s. %s",
                              spec_target_field(&pin->spec), pin->spec.target,
                              pin->spec.kind == PIN_CGROUP
                                  ? "Make it with mkdir, or start its unit, and pin it then."
                                  : "`ip link` lists them.");
    return pin->spec.kind == PIN_CGROUP ? check_cgroup(agent, pin, error) : 0;
}

static void retarget(struct agent *agent, struct pin *pin, uint64_t target)
{
    if (pin->raised.target && pin->raised.target != target)
        walls_lower(agent, pin, false);
    pin->raised.target = target;
}

/* Stored before it is raised: an agent that dies in between raises it at its next start. */
static int establish(struct agent *agent, struct pin *pin, struct order *order, bool *touched,
                     struct error *error)
{
    uint64_t target;
    int r = find_target(agent, pin, &target, error);

    if (r == 0)
        r = store(agent, pin, order, error);
    if (r < 0)
        return r;
    *touched = true;
    retarget(agent, pin, target);
    return walls_raise(agent, pin, error);
}

static int create(struct agent *agent, const struct spec *spec, struct pin **pin,
                  struct order *order, struct error *error)
{
    bool touched = false;
    int r = add(agent, spec, pin, error);

    if (r < 0)
        return r;
    r = establish(agent, *pin, order, &touched, error);
    if (r < 0 && touched) {
        walls_lower(agent, *pin, true);
        undo(agent, *pin, order);
    }
    if (r < 0)
        discard(agent, TAKE_PTR(*pin));
    return r;
}

static int change(struct agent *agent, const struct spec *spec, struct pin *pin,
                  struct order *order, struct error *error)
{
    struct spec before = pin->spec;
    struct error ignored;
    bool touched = false;

    if (before.kind != spec->kind || strcmp(before.target, spec->target) != 0)
        return error_set_code(error, EEXIST, "bad_params",
                              "that clashes with the pin on the %s %s. Unpin it first.",
                              spec_target_field(&before), before.target);

    pin->spec = *spec;
    int r = establish(agent, pin, order, &touched, error);
    if (r < 0)
        pin->spec = before;
    if (r < 0 && touched) {
        walls_raise(agent, pin, &ignored);
        undo(agent, NULL, order);
    }
    agent_note_change(agent);
    return r;
}

static void watch_parent(struct agent *agent, struct pin *pin);

int pins_set(struct agent *agent, struct spec *spec, const char *actor, struct pin **pin,
             struct error *error)
{
    struct order order = {actor, INTENT_NONE};

    normalise(spec);

    /* Tampering is recorded before a change can hide it. */
    *pin = agent_find(agent, spec_id(spec).text);
    if (*pin && !(*pin)->sandbox)
        pins_tend(agent, *pin, false);

    *pin = agent_find(agent, spec_id(spec).text);
    int r =
        *pin ? change(agent, spec, *pin, &order, error) : create(agent, spec, pin, &order, error);
    auto_intent_release(&order.intent);
    if (r == 0)
        watch_parent(agent, *pin);
    ledger_save(agent);
    return r;
}

/* Lowered before it is forgotten, so that no wall is ever left without a record. */
static int forget(struct agent *agent, struct pin *pin, const char *actor, struct error *error)
{
    AUTO(intent_release) struct intent intent = INTENT_NONE;
    struct admin_action action = {actor, "unpin", pin->spec.target};

    walls_lower(agent, pin, true);
    ledger_save(agent);

    int r = store_with(agent, pin, actor ? &action : NULL, &intent, error);
    if (r == 0)
        discard(agent, pin);
    return r;
}

int pins_remove(struct agent *agent, struct spec *spec, const char *actor, json_t **last,
                struct error *error)
{
    normalise(spec);

    struct pin *pin = agent_find(agent, spec_id(spec).text);
    if (!pin || pin->sandbox)
        return error_set_code(error, ENOENT, "not_found",
                              "%s is not pinned. `tower status` lists what is.", spec->target);
    *last = pin_to_json(pin);

    int r = forget(agent, pin, actor, error);

    if (r < 0 && !pin->spec.transient) /* It is still stored, so its walls go up again. */
        pins_tend(agent, pin, true);
    return r;
}

int pins_load(struct agent *agent, struct error *error)
{
    AUTO(json_decref) json_t *specs = NULL;
    int r = pin_file_read(&agent->layout, &specs, error);

    for (size_t i = 0; r == 0 && i < json_array_size(specs); i++) {
        struct spec spec;
        struct pin *pin;

        r = spec_parse(json_array_get(specs, i), &spec, error);
        if (r == 0)
            r = add(agent, &spec, &pin, error);
        else
            error_prefix(error, "%s/pins.json", agent->layout.state_of[SERVICE_AGENT]);
    }
    return r;
}

static int on_folder_made(sd_event_source *source, const struct inotify_event *event, void *context)
{
    struct agent *agent = context;

    (void)event;
    for (size_t i = 0; i < agent->pin_count; i++) {
        if (agent->pins[i]->arrival == source) {
            pins_tend(agent, agent->pins[i], false);
            break;
        }
    }
    return 0;
}

/* The nearest parent that exists tells of a new cgroup sooner than the next inspection would. */
static void watch_parent(struct agent *agent, struct pin *pin)
{
    AUTO(free) char *path = xstrdup(pin->spec.target);
    sd_event_source *before = TAKE_PTR(pin->arrival);

    for (char *above = path; pin->spec.kind == PIN_CGROUP && strcmp(above, "/") != 0;) {
        above = dirname(above);
        if (sd_event_add_inotify(agent->loop, &pin->arrival, above, IN_CREATE | IN_ONLYDIR,
                                 on_folder_made, agent) != -ENOENT)
            break;
    }
    sd_event_source_disable_unref(before);
}

void pins_tend(struct agent *agent, struct pin *pin, bool renew)
{
    struct error error;
    uint64_t target;

    /* Before looking, or a cgroup that is made in between would be missed. */
    if (renew || !pin->raised.target)
        watch_parent(agent, pin);

    /* Walls come down only for a target that is known to be gone. */
    if (walls_locate(pin, &target, &error) < 0 && strcmp(error.code, "bad_params") != 0) {
        walls_lose_sight(agent, pin, &error);
        return;
    }

    bool awaited = pin->spec.kind == PIN_BRIDGE && !pin->raised.target;
    if (pin->spec.transient && target == 0 && !awaited) {
        if (forget(agent, pin, NULL, &error) < 0)
            log_error("%s", error.message);
        return;
    }
    renew |= target != pin->raised.target;
    retarget(agent, pin, target);
    walls_inspect(agent, pin, renew);
}
