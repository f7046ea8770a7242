#include "cli/policy/survey.h"

#include <ctype.h>

#include "cli/policy/ask.h"
#include "cli/policy/proposal.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/config/host_advice.h"
#include "common/ipc/rpc.h"
#include "common/net/address_class.h"
#include "common/wire/refusal.h"
#include "common/wire/want.h"

#define LOGGED_TARGET_MAX 1024 /* The log cuts a longer one. */
#define LISTED_CALLS_MAX 20    /* audit.refusals gives no more for one operator and provider. */

struct refusal_survey {
    struct invocation *call;
    struct rpc_client governor;
    json_t *proposals;

    /* The refusal in hand. */
    const json_t *refusal;
    const struct operator_config *who;
};

enum standing {
    STANDING_UNLISTED,
    STANDING_ALLOWED,
    STANDING_SETTLED, /* Refused for a reason that no added rule would change. */
};

static void propose(struct refusal_survey *survey, const char *section, json_t *rule,
                    const char *caveat)
{
    json_array_append_new(survey->proposals, proposal_new(survey->who, section, rule, caveat));
}

static bool refused_as(const json_t *object, enum refusal refusal)
{
    return strcmp(text_at(object, "reason"), refusal_code(refusal)) == 0;
}

/* How tower.yaml treats the request now: an enum standing. A grant does not count, since it may
 * end. A deny rule is left in force, with a note. */
static int ask_standing(struct refusal_survey *survey, const char *section, const char *method,
                        const char *target, json_t *wants, json_t **answer)
{
    AUTO(free) char *note = NULL;
    const json_t *rule;
    json_t *params = json_pack("{s:s,s:s,s:s}", "operator", survey->who->name, "method", method,
                               "target", target);

    json_object_update_missing(params, wants);

    int r = rpc_call(&survey->governor, "policy.explain", params, answer, &survey->call->error);
    if (r < 0)
        return r;
    rule = json_object_get(*answer, "rule");
    if (strcmp(text_at(rule, "effect"), "deny") == 0) {
        note = xasprintf("Some requests for %s are denied by the rule at line %lld.",
                         text_at(rule, "subject"), json_number_at(rule, "line"));
        propose(survey, section, NULL, note);
        return STANDING_SETTLED;
    }
    if (json_is_object(rule))
        return *text_at(rule, "grant") ? STANDING_UNLISTED : STANDING_ALLOWED;
    return flag_at(*answer, "needs_approval") || refused_as(*answer, REFUSAL_HOST_NOT_ALLOWED) ||
                   refused_as(*answer, REFUSAL_CAPABILITY_DENIED)
               ? STANDING_UNLISTED
               : STANDING_SETTLED;
}

static enum address_class class_of(const char *name)
{
    struct host host;

    if (host_parse(slice_of(name), &host) < 0)
        return ADDRESS_FORBIDDEN;
    return host.family == AF_UNSPEC ? ADDRESS_PUBLIC : address_classify(&host.address, host.family);
}

static int survey_connect(struct refusal_survey *survey)
{
    const json_t *refusal = survey->refusal;
    const char *host = text_at(refusal, "host"), *caveat = NULL;
    json_int_t port =
        json_number_at(refusal, "port") ?: CONNECT_DEFAULT_PORT; /* A lookup has none. */
    AUTO(json_decref) json_t *answer = NULL;
    bool needs_private, needs_plain;
    json_t *rule;
    int standing;

    if (class_of(host) == ADDRESS_FORBIDDEN)
        return 0;
    standing = ask_standing(survey, "connect", "GET", endpoint_at(refusal).text, NULL, &answer);
    if (standing < 0 || standing == STANDING_SETTLED)
        return standing;
    if (standing == STANDING_UNLISTED && *text_at(refusal, "instead")) {
        AUTO(free)
        char *note = xasprintf("A tunnel to %s would carry no key. Instead, %s.",
                               endpoint_at(refusal).text, text_at(refusal, "instead"));

        propose(survey, "connect", NULL, note);
        return 0;
    }
    needs_private =
        refused_as(refusal, REFUSAL_PRIVATE_ADDRESS) || class_of(host) == ADDRESS_PRIVATE;
    needs_plain = refused_as(refusal, REFUSAL_SNI_MISMATCH) || port_opens_without_tls(port);
    if (standing == STANDING_ALLOWED && (!needs_private || flag_at(answer, "private")) &&
        (!needs_plain || !flag_at(answer, "tls")))
        return 0;

    rule = json_pack("{s:s,s:[I]}", "host", host, "port", port);
    if (needs_plain) {
        json_object_set_new(rule, "tls", json_false());
        caveat = "This lets a tunnel carry any protocol, to any site at the host's address:";
    }
    if (needs_private) {
        json_object_set_new(rule, "private", json_true());
        caveat = "This opens a loopback or private address:";
    }
    propose(survey, "connect", rule, caveat);
    return 0;
}

/* "acme/site" for "/acme/site.git/info/refs". `pushes` is set if the path is only used to push. */
static struct slice repository_of(struct slice path, bool *pushes)
{
    static const char *const steps[] = {"/git-receive-pack", "/info/lfs/", "/git-upload-pack",
                                        "/info/refs", "/HEAD"};
    const size_t pushing_steps = 2;

    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        const char *step = memmem(path.ptr, path.len, steps[i], strlen(steps[i]));

        if (!step)
            continue;
        path = slice_skip(slice_head(path, step - path.ptr), 1);
        path.len -= slice_ends_with(path, SLICE(".git")) ? strlen(".git") : 0;
        *pushes = i < pushing_steps;
        return path;
    }
    return SLICE("");
}

static int survey_git(struct refusal_survey *survey, const char *provider, const char *path,
                      int standing)
{
    bool pushes = false;
    struct slice repository = repository_of(slice_of(path), &pushes);
    AUTO(free) char *push = NULL;
    AUTO(json_decref) json_t *answer = NULL;

    if (repository.len == 0)
        return 0;
    if (!pushes && standing == STANDING_UNLISTED) {
        propose(
            survey, "providers",
            json_pack("{s:s,s:[s%]}", "name", provider, "fetch", repository.ptr, repository.len),
            NULL);
        return 0;
    }
    /* A push opens with the request that opens a fetch. Only the query differs, and no row has it.
     */
    push = xasprintf("/proxy/%s/%.*s/git-receive-pack", provider, SLICE_ARG(repository));
    standing = ask_standing(survey, "providers", "POST", push, NULL, &answer);
    if (standing == STANDING_UNLISTED)
        propose(survey, "providers",
                json_pack("{s:s,s:[],s:[s%]}", "name", provider, "fetch", "push", repository.ptr,
                          repository.len),
                "This lets the runtime push:");
    return standing;
}

/* The runtime chose the path, and must not be able to propose a wildcard for itself. */
static bool fits_a_rule(const char *method, const char *path)
{
    return !method[strspn(method, METHOD_LETTERS)] && strlen(path) <= LOGGED_TARGET_MAX &&
           !strpbrk(path, "*\\") && !path_pattern_fault(path);
}

/* False if the runtime chose a name that would be a wildcard, or that no rule can hold. */
static bool add_names(json_t *rule, const char *key, const char *names)
{
    json_t *list = json_array();
    struct slice name;

    json_object_set_new(rule, key, list);
    for (struct slice rest = slice_of(names); rest.len;) {
        slice_cut(rest, ',', &name, &rest);
        json_array_append_new(list, json_stringn(name.ptr, name.len));
    }
    for (const char *at = names; *at; at++)
        if (!isgraph((uint8_t)*at) || strchr("*\\", *at))
            return false;
    return *names != '\0';
}

/* The rule keeps to the call's own method, path and model, so that it opens no more than that. */
static int survey_want(struct refusal_survey *survey, const struct provider *provider,
                       const json_t *request, const char *field)
{
    static const struct {
        enum want_kind kind;
        const char *key, *caveat;
    } rules[] = {
        {WANT_MODEL, "models"},
        {WANT_SERVER_TOOL, "server_tools",
         "With this the provider can reach any host for the runtime:"},
        {WANT_TOOL, "tools"},
        {WANT_MCP_METHOD, "mcp_methods"},
        {WANT_BRANCH, "branches", "This lets the runtime push:"},
        {WANT_DELETION, "branches", "This lets the runtime push to these, and delete them:"},
    };
    const char *path = text_at(request, "target"), *model = text_at(request, "model");
    struct slice repository = repository_of(slice_of(path), &(bool){false});

    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        enum want_kind kind = rules[i].kind;
        AUTO(json_decref) json_t *rule = json_pack("{s:s}", "name", provider->name);

        if (strcmp(field, want_field(kind)) != 0)
            continue;
        if (kind == WANT_BRANCH || kind == WANT_DELETION)
            json_object_update_new(rule, json_pack("{s:[],s:[s%],s:o*}", "fetch", "push",
                                                   repository.ptr, repository.len, "delete",
                                                   kind == WANT_DELETION ? json_true() : NULL));
        else if (!provider->mcp)
            json_object_update_new(rule, json_pack("{s:[s],s:[s]}", "methods",
                                                   text_at(request, "method"), "paths", path));
        if ((kind != WANT_SERVER_TOOL || !*model || add_names(rule, "models", model)) &&
            add_names(rule, rules[i].key, text_at(request, field)))
            propose(survey, "providers", TAKE_PTR(rule), rules[i].caveat);
        else
            propose(survey, "providers", NULL,
                    "Some names cannot be written as an exact rule. See: tower log --verdict deny");
    }
    return 0;
}

static int survey_call(struct refusal_survey *survey, const struct provider *provider,
                       json_t *request)
{
    const char *method = text_at(request, "method");
    const char *path = *text_at(request, "target") ? text_at(request, "target") : "/";
    AUTO(free) char *target = xasprintf("/proxy/%s%s", provider->name, path);
    AUTO(json_decref) json_t *answer = NULL;
    int standing = ask_standing(survey, "providers", method, target, request, &answer);

    if (standing < 0 || standing == STANDING_SETTLED)
        return standing;
    if (standing == STANDING_UNLISTED && *text_at(answer, "decided_by") &&
        fits_a_rule(method, path))
        return survey_want(survey, provider, request, text_at(answer, "decided_by"));
    if (fits_a_rule(method, path) && provider->git)
        return survey_git(survey, provider->name, path, standing);
    if (standing == STANDING_ALLOWED)
        return 0;
    if (fits_a_rule(method, path))
        propose(survey, "providers",
                json_pack("{s:s,s:[s],s:[s]}", "name", provider->name, "methods", method, "paths",
                          path),
                flag_at(answer, "guarded") ? "This can give the runtime a credential, or a way out:"
                                           : NULL);
    else
        propose(survey, "providers", NULL,
                "Some paths cannot be written as an exact rule. See: tower log --verdict deny");
    return 0;
}

static int survey_calls(struct refusal_survey *survey, const struct provider *provider)
{
    const json_t *requests = json_object_get(survey->refusal, "requests");
    size_t before = json_array_size(survey->proposals);
    int r = 0;

    for (size_t i = 0; r >= 0 && i < json_array_size(requests); i++)
        r = survey_call(survey, provider, json_array_get(requests, i));
    if (json_array_size(requests) >= LISTED_CALLS_MAX &&
        json_array_size(survey->proposals) > before)
        propose(survey, "providers", NULL,
                "These are only the latest paths. A pattern such as /items/* may serve better.");
    return r;
}

static int survey_refusal(struct refusal_survey *survey, const struct config *config,
                          const json_t *refusal)
{
    const struct provider *provider =
        config_provider(config, slice_of(text_at(refusal, "provider")));
    const char *path = text_at(refusal, "path");

    survey->refusal = refusal;
    survey->who = config_operator(config, slice_of(text_at(refusal, "operator")));
    if (!survey->who)
        return 0;
    if (strcmp(path, "connect") == 0 &&
        (refused_as(refusal, REFUSAL_HOST_NOT_ALLOWED) ||
         refused_as(refusal, REFUSAL_APPROVAL_DENIED) ||
         refused_as(refusal, REFUSAL_PRIVATE_ADDRESS) || refused_as(refusal, REFUSAL_SNI_MISMATCH)))
        return survey_connect(survey);
    if (!refused_as(refusal, REFUSAL_CAPABILITY_DENIED))
        return 0;
    if (strcmp(path, "region") == 0 && !survey->who->profile->region_api)
        propose(survey, "region_api", json_true(), NULL);
    return provider ? survey_calls(survey, provider) : 0;
}

int survey_refusals(struct invocation *call, const struct config *config, uint64_t since,
                    json_t *proposals)
{
    struct refusal_survey survey = {call, RPC_CLIENT_CLOSED, proposals};
    AUTO(json_decref) json_t *found = NULL;
    const json_t *refusals;
    int r = rpc_connect(&survey.governor, &call->layout, SERVICE_GOVERNOR, &call->error);

    survey.governor.timeout = MINUTE;
    if (r >= 0)
        r = rpc_call(&survey.governor, "audit.refusals",
                     json_pack("{s:I,s:s*}", "since", (json_int_t)since, "operator",
                               flag_value(call, "operator")),
                     &found, &call->error);
    refusals = json_object_get(found, "refusals");
    for (size_t i = 0; r >= 0 && i < json_array_size(refusals); i++)
        r = survey_refusal(&survey, config, json_array_get(refusals, i));
    if (flag_at(found, "truncated"))
        log_warning("there are too many refusals to read them all. Use --since or --operator.");
    rpc_close(&survey.governor);
    return r;
}
