/* Writes requests into a test host's log, and calls its methods as a client would. */
#pragma once

#include "governor/audit/row.h"
#include "tests/unit/governor/store_rig.h"

static struct audit_request request_to(const char *destination, enum verdict verdict)
{
    return (struct audit_request){
        .operator_name = SLICE("default"),
        .path = PATH_PROVIDER,
        .host = slice_of(destination),
        .port = 443,
        .method = SLICE("GET"),
        .target = SLICE("/items"),
        .verdict = verdict,
        .refusal = verdict == VERDICT_DENY ? REFUSAL_HOST_NOT_ALLOWED : REFUSAL_NONE,
    };
}

static void note_seq(void *context, int status, uint64_t seq)
{
    *(int64_t *)context = status ?: (int64_t)seq;
}

/* Gives the row's seq, or a negative errno. */
static int64_t record_request(struct test_host *host, struct audit_request request)
{
    int64_t seq = INT64_MAX;

    audit_request(host->audit, &request, note_seq, &seq);
    audit_commit(host->audit);
    RUN_UNTIL(seq != INT64_MAX);
    return seq;
}

#define FORWARD(name)                                                                              \
    static int call_##name(struct rpc_call *call)                                                  \
    {                                                                                              \
        return audit_method_##name(call->context, call);                                           \
    }
FORWARD(append)
FORWARD(query)
FORWARD(counts)
FORWARD(refusals)
FORWARD(verify)

static const struct rpc_method audit_methods[] = {
    {"append", ROLE_AGENT, call_append}, {"query", ROLE_AGENT, call_query},
    {"counts", ROLE_AGENT, call_counts}, {"refusals", ROLE_AGENT, call_refusals},
    {"verify", ROLE_AGENT, call_verify}, {0},
};

/* Takes over `params`. Gives the result or the error, which lasts until the next call. */
static json_t *ask(struct test_host *host, const char *method, json_t *params)
{
    static json_t *reply;
    AUTO(rpc_server_free)
    struct rpc_server *server = rpc_server_new(
        rig.loop, &(struct rpc_options){audit_methods, host->audit, .max_message = 1 << 20});
    AUTO(json_decref)
    json_t *call =
        json_pack("{s:i, s:s, s:o}", "id", 1, "method", method, "params", params ?: json_object());
    AUTO(buffer_release) struct buffer line = {0};
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    rpc_server_adopt(server, (struct channel){ends[1]}, ROLE_AGENT);
    json_append(&line, call);
    buffer_append(&line, SLICE("\n"));

    struct channel channel = {ends[0]};

    assert_int_equal(channel_write(&channel, &line, NULL), 0);
    RUN_UNTIL(channel_read(&channel, &line, NULL) > 0 &&
              slice_ends_with(buffer_slice(&line), SLICE("\n")));
    channel_close(&channel);
    json_decref(reply);
    reply = json_loads(buffer_string(&line), 0, NULL);
    return json_object_get(reply, "result") ?: json_object_get(reply, "error");
}

static const char *text_at(const json_t *object, const char *name)
{
    return json_text_at(object, name) ?: "";
}

static json_t *verify_all(struct test_host *host)
{
    json_t *state = ask(host, "verify", NULL);

    while (json_is_false(json_object_get(state, "done")))
        state = ask(host, "verify", json_pack("{s:s}", "cursor", text_at(state, "cursor")));
    return state;
}

static void assert_intact(struct test_host *host, json_int_t rows)
{
    const json_t *state = verify_all(host);

    assert_string_equal(text_at(state, "problem"), "");
    assert_true(json_is_true(json_object_get(state, "intact")));
    assert_int_equal(json_number_at(state, "rows"), rows);
}
