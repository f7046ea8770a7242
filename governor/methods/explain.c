/* A verdict with nothing sent, counted or logged, from the functions that judge real requests. */
#include "governor/methods/explain.h"

#include "common/net/address_class.h"
#include "common/wire/method_override.h"
#include "governor/methods/change.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"
#include "governor/policy/subject.h"
#include "governor/verdict/judge.h"

/* The gateway checks this once it has an address. For a literal, the answer is known already. */
static void judge_literal(struct judgement *judgement, const struct host *host)
{
    enum address_class class;

    if (judgement->request->path != PATH_CONNECT || host->family == AF_UNSPEC)
        return;
    class = address_classify(&host->address, host->family);
    if (class == ADDRESS_FORBIDDEN)
        judge_deny(judgement, REFUSAL_PRIVATE_ADDRESS,
                   "%s is link-local or names no single host, and is never dialled.", host->name);
    else if (class == ADDRESS_PRIVATE && !(judgement->ruling.grants & GRANT_PRIVATE))
        judge_deny(judgement, REFUSAL_PRIVATE_ADDRESS,
                   "%s is a private address. Add private: true to its rule.", host->name);
}

static json_t *describe_rule(const struct ruling *ruling)
{
    const struct connect_rule *connect = ruling->connect_rule;
    const struct provider_rule *provider = ruling->provider_rule;
    const struct host_grant *grant = grant_of_rule(connect);
    const struct rule *rule = ruling_rule(ruling);

    if (!rule)
        return json_null();
    if (grant)
        return json_pack("{s:s,s:s,s:s,s:o}", "effect", "allow", "subject", connect->host, "grant",
                         grant->id, "expires", time_to_json(grant->expires));
    return json_pack("{s:s,s:s,s:i}", "effect",
                     rule->deny      ? "deny"
                     : rule->approve ? "approve"
                                     : "allow",
                     "subject", connect ? connect->host : provider->provider->name, "line",
                     rule->line);
}

static json_t *describe(const struct judgement *judgement, const struct ruling *by_rules)
{
    const struct frame_request *request = judgement->request;
    const struct operator_config *who = judgement->who;
    const struct ruling *ruling = &judgement->ruling;
    json_t *shown = json_pack(
        "{s:s,s:s,s:o,s:b,s:o,s:s,s:s,s:s,s:s,s:o,s:i}", "verdict", verdict_name(ruling->verdict),
        "reason", refusal_code(ruling->refusal), "message",
        text_to_json(buffer_slice(judgement->message)), "needs_approval", ruling->hold, "rule",
        describe_rule(by_rules), "operator", who->name, "agent_profile", who->profile->name,
        "environment", who->environment, "path", request_path_name(request->path), "host",
        text_to_json(request->host), "port", request->port);

    if (by_rules->want.kind)
        json_object_set_new(shown, "decided_by", json_string(want_field(by_rules->want.kind)));
    if (by_rules->cause == CAUSE_PATH_GUARDED)
        json_object_set_new(shown, "guarded", json_true());
    if (request->path == PATH_CONNECT)
        json_object_update_new(shown,
                               json_pack("{s:b,s:b}", "private", by_rules->grants & GRANT_PRIVATE,
                                         "tls", !(by_rules->grants & GRANT_ANY_PROTOCOL)));
    else
        json_object_update_new(shown, json_pack("{s:o,s:o,s:o}", "provider",
                                                text_to_json(request->provider), "method",
                                                text_to_json(request->method), "target",
                                                text_to_json(request->target)));
    return shown;
}

/* Takes them as a row has them: each kind in a parameter of its own, with commas between several.
 */
static int read_wants(struct rpc_call *call, struct frame_request *request, struct want_list *wants)
{
    for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++) {
        struct slice name, names = slice_of(json_text_at(call->params, want_field(kind)));

        while (names.len) {
            slice_cut(names, ',', &name, &names);
            want_list_add(wants, kind, name);
        }
    }
    override_in_query(request->query, wants);
    if (wants->excess)
        return error_set_code(&call->error, EINVAL, "bad_params", "%s", wants->excess);
    request->wants = buffer_slice(&wants->packed);
    request->part = request->wants.len ? PART_WHOLE : PART_START; /* With none, all is left open. */
    return 0;
}

/* People name a repository, and not the last step of git's protocol. */
static void aim_at_push(struct frame_request *request, struct buffer *storage)
{
    const struct slice step = SLICE("/git-receive-pack");

    if ((!want_first(request->wants, WANT_BRANCH).kind &&
         !want_first(request->wants, WANT_DELETION).kind) ||
        slice_ends_with(request->normalised, step))
        return;
    buffer_printf(storage, "%.*s%.*s", SLICE_ARG(request->normalised), SLICE_ARG(step));
    request->target = request->normalised = buffer_slice(storage);
}

static int explain(struct rpc_call *call)
{
    struct governor *governor = call->context;
    const struct config *config = governor->policy->config;
    AUTO(subject_release) struct subject subject = {0};
    AUTO(buffer_release) struct buffer message = {0}, push = {0};
    struct judgement judgement = {governor, &subject.request, clock_realtime(),
                                  .message = &message};
    const char *operator_name = NULL, *text, *method = "GET";
    AUTO(want_list_release) struct want_list wants = {0};
    struct ruling by_rules;
    int r = rpc_unpack(call, "{s?s,s:s,s?s}", "operator", &operator_name, "target", &text, "method",
                       &method);

    if (r >= 0)
        r = choose_operator(call, operator_name, &judgement.who);
    if (r >= 0)
        r = subject_parse(config, judgement.who, text, method, &subject, &call->error);
    if (r >= 0)
        r = read_wants(call, &subject.request, &wants);
    if (r < 0)
        return r;

    aim_at_push(&subject.request, &push);
    judgement.asked_by_admin = user_list_has(&config->admins, &call->caller);
    if (subject.refusal)
        judge_deny(&judgement, subject.refusal, "%s", subject.reason);
    judge_rules(&judgement);
    by_rules = judgement.ruling;
    judge_literal(&judgement, &subject.url.host);
    if (governor->store) {
        judge_token_budget(&judgement);
        judge_rate(&judgement);
    }
    call->result = describe(&judgement, &by_rules);
    return 0;
}

int method_explain(struct rpc_call *call)
{
    int r = require_store(call);

    return r < 0 ? r : explain(call);
}

int explain_from_file(const struct layout *layout, const char *params)
{
    struct governor governor = {0};
    struct rpc_call call = {.context = &governor, .params = json_loads(params, 0, NULL)};
    AUTO(json_decref) json_t *reply = NULL;
    struct config *config;
    int r = config_load(layout->config, &config, &call.error);

    caller_self(&call.caller); /* Only for the default operator: whoever reads the file sees all. */
    if (r >= 0) {
        governor.policy = policy_compile(config);
        r = explain(&call);
        policy_free(governor.policy);
    }
    caller_release(&call.caller);
    json_decref(call.params);
    reply = r < 0 ? json_pack("{s:o,s:s}", "error", text_to_json(slice_of(call.error.message)),
                              "code", call.error.code)
                  : json_pack("{s:o}", "result", call.result);
    return json_dumpf(reply, stdout, JSON_COMPACT) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
