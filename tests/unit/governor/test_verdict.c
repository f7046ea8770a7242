/* A whole governor on SQLite, with the test as its gateway: for orders of frames that a real one
 * sends only in a race, or never. */
#include "common/base/memory.h"
#include "common/files/file.h"
#include "governor/lifecycle.h"
#include "governor/verdict/approval.h"
#include "tests/unit/unit.h"

#define HASH SLICE("0123456789abcdef0123456789abcdef")
#define NO_HURRY UINT64_MAX

static const char configuration[] =
    "version: 1\n"
    "profiles:\n"
    "  p: {connect: [a.test, {host: held.test, approve: true}, {host: 192.0.2.0/24, deny: true}]}\n"
    "operators: {o: {company: c, tenant_user: u, agent_profile: p, environment: production}}\n";

static struct {
    char folder[32];
    struct governor governor;
    struct channel gateway;
    struct buffer in;
    size_t taken;
    struct token token;
} rig;

static void store_token(void)
{
    struct record record = token_to_record(&rig.token);

    tokens_apply(&rig.governor.tokens, &record);
    json_decref(record.value);
}

static int start(void **state)
{
    struct layout *layout = &rig.governor.layout;
    struct error error;
    int ends[2];

    (void)state;
    memset(&rig, 0, sizeof(rig));
    stpcpy(rig.folder, "/tmp/tower-verdict-XXXXXX");
    layout_init(layout, mkdtemp(rig.folder));
    folder_make(layout->run_of[SERVICE_GOVERNOR], 0700);
    folder_make(layout->state_of[SERVICE_GOVERNOR], 0700);
    file_create(layout->config, slice_of(configuration), 0600);
    if (governor_open(&rig.governor, &error) < 0 || governor_start(&rig.governor, &error) < 0)
        fail_msg("%s", error.message);

    rig.token = (struct token){.operator_name = "o", .sandbox = "box"};
    secret_free(token_generate(&rig.governor.tokens, &rig.token));
    store_token();
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    rig.gateway.fd = ends[0];
    return verdict_server_adopt(rig.governor.verdicts, (struct channel){.fd = ends[1]}) < 0;
}

static int stop(void **state)
{
    (void)state;
    channel_close(&rig.gateway);
    governor_close(&rig.governor);
    layout_release(&rig.governor.layout);
    buffer_release(&rig.in);
    return folder_remove(rig.folder);
}

static void send_frame(struct frame frame)
{
    AUTO(buffer_release) struct buffer out = {0};

    frame_encode(&out, &frame);
    assert_int_equal(channel_write(&rig.gateway, &out, NULL), 0);
}

/* The next frame but heartbeats. Its type is 0 once the governor has closed the connection. */
static struct frame next_frame(void)
{
    for (uint64_t limit = clock_monotonic() + MINUTE; clock_monotonic() < limit;) {
        struct frame frame;
        long len;

        buffer_consume(&rig.in, rig.taken);
        len = frame_decode(buffer_slice(&rig.in), &frame);
        assert_true(len >= 0);
        rig.taken = len;
        if (len && frame.type != FRAME_HEARTBEAT)
            return frame;
        sd_event_run(rig.governor.loop, MSEC);
        if (channel_read(&rig.gateway, &rig.in, NULL) == 0)
            return (struct frame){0};
    }
    fail_msg("the governor says nothing");
    abort();
}

static struct frame question(uint64_t id, const char *host)
{
    const struct frame_request request = {.sandbox = SLICE("box"),
                                          .token_hash = {rig.token.hash.bytes, TOKEN_HASH_LEN},
                                          .path = PATH_CONNECT,
                                          .host = slice_of(host),
                                          .port = 443};

    return (struct frame){FRAME_EVALUATE, id, .evaluate = {NO_HURRY, .request = request}};
}

static struct frame_verdict ask(struct frame frame)
{
    struct frame answer;

    send_frame(frame);
    answer = next_frame();
    assert_int_equal(answer.type, FRAME_VERDICT);
    assert_int_equal(answer.id, frame.id);
    return answer.verdict;
}

static uint32_t permitted(uint64_t id)
{
    const struct slice addresses = SLICE("\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2\1"
                                         "\0\0\0\0\0\0\0\0\0\0\xff\xff\xc6\x33\x64\1");
    struct frame answer;

    send_frame((struct frame){FRAME_ADDRESSES, id, .addresses = addresses});
    answer = next_frame();
    assert_int_equal(answer.type, FRAME_PERMITTED);
    return answer.permitted;
}

TEST(a_question_past_its_deadline_is_denied)
{
    struct frame late = question(1, "a.test");

    late.evaluate.deadline = clock_realtime() - 1;
    assert_int_equal(ask(late).refusal, REFUSAL_ENFORCEMENT_UNAVAILABLE);
    assert_slice_equal(ask(question(1, "a.test")).company, "c");
}

TEST(the_gateways_own_refusal_is_never_overturned)
{
    struct frame refused = question(1, "a.test");

    refused.evaluate.refusal = REFUSAL_BAD_REQUEST;
    assert_int_equal(ask(refused).refusal, REFUSAL_BAD_REQUEST);
}

TEST(a_sandboxs_token_works_on_its_listener_alone)
{
    struct frame elsewhere = question(1, "a.test");

    elsewhere.evaluate.request.sandbox = SLICE("other");
    assert_int_equal(ask(elsewhere).refusal, REFUSAL_INVALID_TOKEN);
    elsewhere.evaluate.request.sandbox = SLICE("");
    assert_int_equal(ask(elsewhere).refusal, REFUSAL_INVALID_TOKEN);
}

TEST(addresses_are_permitted_only_under_a_lease_that_holds)
{
    assert_int_equal(permitted(1), 0);
    assert_int_equal(ask(question(1, "held.test")).verdict, VERDICT_PENDING);
    assert_int_equal(permitted(1), 0);
    assert_int_equal(ask(question(2, "a.test")).verdict, VERDICT_ALLOW);
    assert_int_equal(permitted(2), 1 << 1);
    send_frame((struct frame){FRAME_OUTCOME, 2});
    assert_int_equal(permitted(2), 0);
}

TEST(a_lease_is_revoked_once)
{
    struct frame frame;

    assert_int_equal(ask(question(7, "a.test")).verdict, VERDICT_ALLOW);
    rig.token.revoked = 1;
    store_token();
    verdict_server_review(rig.governor.verdicts);
    verdict_server_review(rig.governor.verdicts);
    frame = next_frame();
    assert_true(frame.type == FRAME_REVOKE && frame.id == 7);
    assert_int_equal(frame.revoke, REFUSAL_INVALID_TOKEN);
    assert_int_equal(permitted(7), 0);
}

TEST(a_second_preview_cannot_replace_the_first)
{
    struct hashmap_walk walk = {0};
    const struct approval *approval;

    assert_int_equal(ask(question(1, "held.test")).verdict, VERDICT_PENDING);
    send_frame((struct frame){FRAME_PREVIEW, 1, .preview = {4, HASH, SLICE("fair")}});
    send_frame((struct frame){FRAME_PREVIEW, 1, .preview = {4, HASH, SLICE("foul")}});
    permitted(1); /* Frames are served in order, so both have been by now. */
    approval = hashmap_next(&rig.governor.approvals, &walk)->value;
    assert_slice_equal(buffer_slice(&approval->preview), "fair");

    send_frame((struct frame){FRAME_OUTCOME, 1});
    permitted(1);
    assert_int_equal(rig.governor.approvals.count, 0);
}

TEST(an_id_in_use_closes_the_connection_and_ends_its_leases)
{
    assert_int_equal(ask(question(1, "held.test")).verdict, VERDICT_PENDING);
    send_frame(question(1, "a.test"));
    assert_int_equal(next_frame().type, 0);
    assert_int_equal(rig.governor.approvals.count, 0);
}

TEST(tokens_start_afresh_each_day_and_requests_each_minute)
{
    struct budgets *budgets = &rig.governor.budgets;
    const uint64_t midnight = (clock_realtime() / DAY + 1) * DAY;

    budget_charge(budgets, &(struct payer){SLICE("o"), SLICE("api"), .cache_read_percent = 10},
                  (struct token_counts){1, 20, 1, 3}, midnight - 1);
    budget_count_request(budgets, "o", midnight - 1);
    assert_int_equal(budget_tokens_today(budgets, "o", midnight - 1), 7);
    assert_int_equal(budget_tokens_today(budgets, "o", midnight), 0);
    assert_int_equal(budget_rate_wait(budgets, "o", 1, midnight), 59);
    assert_int_equal(budget_rate_wait(budgets, "o", 1, midnight + 59 * SECOND), 0);
}

#define WITH_GOVERNOR(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_GOVERNOR(a_question_past_its_deadline_is_denied),
        WITH_GOVERNOR(the_gateways_own_refusal_is_never_overturned),
        WITH_GOVERNOR(a_sandboxs_token_works_on_its_listener_alone),
        WITH_GOVERNOR(addresses_are_permitted_only_under_a_lease_that_holds),
        WITH_GOVERNOR(a_lease_is_revoked_once),
        WITH_GOVERNOR(a_second_preview_cannot_replace_the_first),
        WITH_GOVERNOR(an_id_in_use_closes_the_connection_and_ends_its_leases),
        WITH_GOVERNOR(tokens_start_afresh_each_day_and_requests_each_minute),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
