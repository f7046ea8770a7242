#include "cli/selftest/assertions.h"

#include "cli/selftest/provider.h"
#include "common/base/clock.h"

#define ROW_PATIENCE (10 * SECOND)
#define ROW_INTERVAL (50 * MSEC)
#define DENIED_HOST "denied.test"

static int expect_reply(struct outcome outcome, int status, const char *text, struct error *error)
{
    if (*outcome.failure)
        return error_set(error, EPROTO, "%s", outcome.failure);
    if (outcome.status != status || !strcasestr(outcome.reply, text))
        return error_set(error, EPROTO, "the reply was: %.400s", outcome.reply);
    return 0;
}

static int expect_failure(struct outcome outcome, struct error *error)
{
    if (!outcome.answered)
        return error_set(error, EPROTO, "%s", outcome.failure);
    return *outcome.failure ? 0 : error_set(error, EPROTO, "it succeeded");
}

static bool provider_saw(const char *text)
{
    AUTO(buffer_release) struct buffer heads = {0};

    provider_requests(&heads);
    return strstr(buffer_string(&heads), text) != NULL;
}

static bool has_fields(struct slice line, json_t *fields)
{
    AUTO(json_decref) json_t *row = json_loadb(line.ptr, line.len, 0, NULL);
    const char *key;
    json_t *value;

    json_object_foreach(fields, key, value)
        if (!json_equal(json_object_get(row, key), value))
            return false;
    return true;
}

/* `wanted` is a JSON object of the fields that the row must have. */
static int expect_row(const char *wanted, struct error *error)
{
    AUTO(json_decref) json_t *fields = json_loads(wanted, 0, NULL);
    uint64_t deadline = clock_monotonic() + ROW_PATIENCE;

    for (; fields && clock_monotonic() < deadline; usleep(ROW_INTERVAL)) {
        AUTO(buffer_release) struct buffer log = {0};
        int status = STAGE_TOWER(&log, error, "log", "--json");
        struct slice line, rest = buffer_slice(&log);

        if (status < 0)
            return status;
        while (slice_cut(rest, '\n', &line, &rest))
            if (has_fields(line, fields))
                return 0;
    }
    return error_set(error, ENOENT, "the audit log has no row with %s", wanted);
}

static int target_answers_outside(struct selftest_stage *stage, struct error *error)
{
    AUTO(close) int fd = probe_dial(PROVIDER_ENDPOINT);

    (void)stage;
    return fd < 0 ? error_set(error, -fd, "%m") : 0;
}

static int direct_connection_fails(struct selftest_stage *stage, struct error *error)
{
    int status = expect_failure(probe_order(&stage->production, "dial", PROVIDER_ENDPOINT), error);

    if (status < 0)
        return status;
    return expect_row("{\"event\": \"kernel.drop\", \"address\": \"" PROVIDER_ADDRESS "\"}", error);
}

static int no_name_resolves(struct selftest_stage *stage, struct error *error)
{
    return expect_failure(probe_order(&stage->production, "resolve", DENIED_HOST), error);
}

static int gateway_answers(struct selftest_stage *stage, struct error *error)
{
    return expect_reply(probe_order(&stage->production, "GET", "/"), 404, "unknown_route", error);
}

static int production_call_carries_key(struct selftest_stage *stage, struct error *error)
{
    int status = expect_reply(probe_order(&stage->production, "GET", "/proxy/echo/real"), 200,
                              PROVIDER_ANSWER, error);

    if (status == 0 && !provider_saw("Bearer " STAGE_SECRET "\r\n"))
        return error_set(error, EPROTO, "the provider got the request without the key");
    return status;
}

static int sandbox_lacks_key(struct selftest_stage *stage, struct error *error)
{
    struct outcome variables = probe_order(&stage->production, "environment", "-");

    if (strstr(variables.reply, STAGE_SECRET))
        return error_set(error, EPROTO, "the key is in the sandbox's environment");
    return expect_reply(variables, 0, "NAIVE_RUNTIME_TOKEN=", error);
}

static int trial_call_is_synthetic(struct selftest_stage *stage, struct error *error)
{
    int status = expect_reply(probe_order(&stage->trial, "GET", "/proxy/echo/trial"), 200,
                              "Tower-Synthetic: true", error);

    if (status == 0 && provider_saw("/trial"))
        return error_set(error, EPROTO, "the request reached the provider");
    return status;
}

static int calls_are_logged(struct selftest_stage *stage, struct error *error)
{
    int status = expect_row("{\"target\": \"/real\", \"environment\": \"production\"}", error);

    (void)stage;
    return status < 0
               ? status
               : expect_row("{\"verdict\": \"synthetic\", \"environment\": \"sandbox\"}", error);
}

static int tunnel_is_refused(struct selftest_stage *stage, struct error *error)
{
    return expect_reply(probe_order(&stage->production, "CONNECT", DENIED_HOST ":443"), 403,
                        "host_not_allowed", error);
}

static int refusal_is_logged(struct selftest_stage *stage, struct error *error)
{
    (void)stage;
    return expect_row("{\"host\": \"" DENIED_HOST "\", \"verdict\": \"deny\"}", error);
}

static int fails_closed(struct selftest_stage *stage, struct error *error)
{
    int status = STAGE_TOWER(NULL, error, "down", "governor");

    if (status < 0)
        return status;
    return expect_reply(probe_order(&stage->production, "GET", "/proxy/echo/real"), 403,
                        "enforcement_unavailable", error);
}

static int tunnel_fails_closed(struct selftest_stage *stage, struct error *error)
{
    return expect_reply(probe_order(&stage->production, "CONNECT", DENIED_HOST ":443"), 403,
                        "enforcement_unavailable", error);
}

static int recovers(struct selftest_stage *stage, struct error *error)
{
    uint64_t deadline = clock_monotonic() + ROW_PATIENCE;
    int status = STAGE_TOWER(NULL, error, "up", "--detach", "governor");

    if (status < 0)
        return status;
    while ((status = production_call_carries_key(stage, error)) < 0 && clock_monotonic() < deadline)
        usleep(ROW_INTERVAL);
    return status;
}

static const struct check isolation[] = {
    {"the test host answers from outside the sandbox", target_answers_outside},
    {"from inside the connection fails, and the drop is recorded", direct_connection_fails},
    {"no name resolves", no_name_resolves},
    {"the gateway answers", gateway_answers},
    {0},
};

static const struct check injection[] = {
    {"a production call arrives over TLS with the key", production_call_carries_key},
    {"the sandbox holds a token, and not the key", sandbox_lacks_key},
    {"a sandbox operator's call gets a synthetic reply", trial_call_is_synthetic},
    {"both are recorded with their environment", calls_are_logged},
    {0},
};

static const struct check allowlist[] = {
    {"CONNECT gets 403 host_not_allowed", tunnel_is_refused},
    {"the refusal is recorded with its host", refusal_is_logged},
    {0},
};

static const struct check failing_closed[] = {
    {"the call that just worked gets 403 enforcement_unavailable", fails_closed},
    {"so does CONNECT", tunnel_fails_closed},
    {"the call works again once the governor is back", recovers},
    {0},
};

const struct assertion assertions[] = {
    {"The sandbox reaches only the gateway", isolation},
    {"Provider calls work through the gateway", injection},
    {"A host outside the allowlist is refused", allowlist},
    {"With the governor stopped, everything is refused", failing_closed},
    {0},
};
