#include "agent/base/spec.h"

#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/un.h>

#include "agent/base/digest.h"
#include "agent/base/flow.h"
#include "common/wire/capture.h"

#define ON(kind) (1U << (kind))
#define ON_ALL (ON(PIN_CGROUP) | ON(PIN_INTERFACE) | ON(PIN_BRIDGE))
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static const char *const target_fields[] = {[PIN_CGROUP] = "cgroup",
                                            [PIN_INTERFACE] = "interface",
                                            [PIN_BRIDGE] = "bridge",
                                            [PIN_SANDBOX] = "cgroup"};

const char *spec_target_field(const struct spec *spec)
{
    return target_fields[spec->kind];
}

static int add_flow(struct spec *spec, const char *text, struct error *error)
{
    struct tower_flow flow;
    int r = (spec->kind == PIN_BRIDGE ? flow_parse : flow_parse_peer)(text, &flow, error);

    if (r < 0)
        return r;
    if (spec->flow_count == TOWER_MAX_FLOWS)
        return error_set(error, E2BIG,
                         "a pin allows at most %d peers or flows. Send the others through the "
                         "gateway.",
                         TOWER_MAX_FLOWS);
    spec->flows[spec->flow_count++] = flow;
    return 0;
}

static int add_unix_path(struct spec *spec, const char *text, struct error *error)
{
    if (strcmp(text, "any") == 0) {
        spec->any_unix = true;
        return 0;
    }
    if ((text[0] != '/' && text[0] != '@') ||
        strlen(text) >= sizeof((struct sockaddr_un){0}.sun_path))
        return error_set(error, EINVAL,
                         "\"%s\" names no UNIX socket. Give an absolute path or an @name of at "
                         "most 107 bytes, or `any`.",
                         text);
    if (spec->unix_path_count == TOWER_MAX_UNIX_PATHS)
        return error_set(error, E2BIG, "a pin allows at most %d UNIX sockets, or `any`.",
                         TOWER_MAX_UNIX_PATHS);
    snprintf(spec->unix_paths[spec->unix_path_count++].text, TOWER_UNIX_PATH_SIZE, "%s", text);
    return 0;
}

static int set_capture(struct spec *spec, json_t *value, struct error *error)
{
    size_t len = json_string_length(value);

    if (len == 0 || len >= sizeof(spec->capture))
        return error_set(error, EINVAL, "`capture` must be the name of an operator");
    memcpy(spec->capture, json_string_value(value), len);
    return 0;
}

static int add_resolver(struct spec *spec, struct error *error)
{
    if (spec->flow_count != 1 || flow_family(&spec->flows[0]) != AF_INET)
        return error_set(error, EINVAL, "with `capture`, `allow` is the gateway alone, by IPv4");
    spec->flows[spec->flow_count++] = (struct tower_flow){
        .to = spec->flows[0].to, .port = RESOLVER_PORT, .protocol = IPPROTO_UDP};
    return 0;
}

size_t spec_listed_flows(const struct spec *spec)
{
    return spec->flow_count - (*spec->capture && spec->kind != PIN_SANDBOX);
}

static const struct field {
    const char *name;
    unsigned kinds;
    int (*add)(struct spec *spec, const char *text, struct error *error); /* For a list. */
    size_t switch_offset;
    int (*set)(struct spec *spec, json_t *value, struct error *error);
} fields[] = {
    {"allow", ON(PIN_CGROUP) | ON(PIN_INTERFACE), add_flow},
    {"flows", ON(PIN_BRIDGE), add_flow},
    {"allow_unix", ON(PIN_CGROUP), add_unix_path},
    {"allow_loopback", ON(PIN_CGROUP), .switch_offset = offsetof(struct spec, allow_loopback)},
    {"capture", ON(PIN_CGROUP) | ON(PIN_INTERFACE), .set = set_capture},
    {"transient", ON_ALL, .switch_offset = offsetof(struct spec, transient)},
};

static int parse_list(const struct field *field, json_t *list, struct spec *spec,
                      struct error *error)
{
    bool all_text = json_is_array(list);
    json_t *item;
    size_t index;

    json_array_foreach(list, index, item) {
        all_text &= json_is_string(item);

        int r = all_text ? field->add(spec, json_string_value(item), error) : 0;
        if (r < 0)
            return r;
    }
    return all_text ? 0 : error_set(error, EINVAL, "`%s` must be a list of strings", field->name);
}

static int parse_field(const char *name, json_t *value, struct spec *spec, struct error *error)
{
    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        if (strcmp(field->name, name) != 0 || !(field->kinds & ON(spec->kind)))
            continue;
        if (field->set)
            return field->set(spec, value, error);
        if (field->add)
            return parse_list(field, value, spec, error);
        if (!json_is_boolean(value))
            return error_set(error, EINVAL, "`%s` must be true or false", name);
        *(bool *)((char *)spec + field->switch_offset) = json_is_true(value);
        return 0;
    }
    return error_set(error, EINVAL, "a pin that names `%s` has no `%s`", spec_target_field(spec),
                     name);
}

static int parse_target(json_t *object, struct spec *spec, struct error *error)
{
    const char *target = NULL;

    for (enum pin_kind kind = PIN_CGROUP; !target && kind <= PIN_BRIDGE; kind++) {
        target = json_text_at(object, target_fields[kind]);
        spec->kind = kind;
    }
    if (!target)
        return error_set(error, EINVAL, "a pin names a `cgroup`, an `interface` or a `bridge`");

    size_t len = strlen(target);
    if (spec->kind == PIN_CGROUP && (target[0] != '/' || len >= sizeof(spec->target)))
        return error_set(error, EINVAL, "a cgroup is an absolute path of fewer than %zu bytes",
                         sizeof(spec->target));
    if (spec->kind != PIN_CGROUP &&
        (len == 0 || len >= IF_NAMESIZE || strspn(target, NAME_CHARACTERS) != len))
        return error_set(error, EINVAL,
                         "\"%s\" is no interface name: that is up to %d letters, digits and -_.",
                         target, IF_NAMESIZE - 1);
    memcpy(spec->target, target, len + 1);
    return 0;
}

int spec_parse(json_t *object, struct spec *spec, struct error *error)
{
    const char *name;
    json_t *value;

    memset(spec, 0, sizeof(*spec));

    int r = parse_target(object, spec, error);
    json_object_foreach(object, name, value) {
        if (r == 0 && strcmp(name, spec_target_field(spec)) != 0)
            r = parse_field(name, value, spec, error);
    }
    if (r == 0 && *spec->capture)
        r = add_resolver(spec, error);
    return r < 0 ? error_set_code(error, -r, "bad_params", "%s", error->message) : 0;
}

static json_t *flows_to_json(const struct spec *spec)
{
    json_t *list = json_array();

    for (size_t i = 0; i < spec_listed_flows(spec); i++) {
        AUTO(buffer_release) struct buffer text = {0};
        union socket_address peer = flow_peer(&spec->flows[i]);

        if (spec->kind == PIN_BRIDGE)
            flow_format(&text, &spec->flows[i]);
        else
            buffer_printf(&text, "%s", socket_address_format(&peer).text);
        json_array_append_new(list, json_string(buffer_string(&text)));
    }
    return list;
}

static json_t *unix_paths_to_json(const struct spec *spec)
{
    json_t *list = spec->any_unix ? json_pack("[s]", "any") : json_array();

    for (size_t i = 0; !spec->any_unix && i < spec->unix_path_count; i++)
        json_array_append_new(list, json_string(spec->unix_paths[i].text));
    return list;
}

json_t *spec_to_json(const struct spec *spec)
{
    json_t *object = json_pack("{s:s,s:o}", spec_target_field(spec), spec->target,
                               spec->kind == PIN_BRIDGE ? "flows" : "allow", flows_to_json(spec));

    if (spec->kind == PIN_CGROUP) {
        json_object_set_new(object, "allow_loopback", json_boolean(spec->allow_loopback));
        json_object_set_new(object, "allow_unix", unix_paths_to_json(spec));
    }
    if (*spec->capture)
        json_object_set_new(object, "capture", json_string(spec->capture));
    json_object_set_new(object, "transient", json_boolean(spec->transient));
    return object;
}

/* An interface and a bridge of one name are one device, so the kind is left out. */
struct tower_id spec_id(const struct spec *spec)
{
    uint64_t digest = digest_add(DIGEST_START, spec->target, strlen(spec->target));
    struct tower_id id = {0};

    snprintf(id.text, sizeof(id.text), "%012" PRIx64, (digest ^ digest >> 48) & 0xffffffffffff);
    return id;
}

bool spec_is_on_cgroup(const struct spec *spec)
{
    return spec->kind == PIN_CGROUP || spec->kind == PIN_SANDBOX;
}

bool spec_has_ipv6(const struct spec *spec)
{
    for (size_t i = 0; i < spec->flow_count; i++)
        if (flow_family(&spec->flows[i]) != AF_INET)
            return true;
    return false;
}
