#include "governor/audit/counters.h"
#include "governor/audit/summary.h"
#include "governor/audit/upkeep.h"
#include "tests/unit/governor/audit_rig.h"

#define LONG_LOG (2 * BLOCK_ROWS + 100)

/* All pages. Takes over `params`. */
static json_t *query_all(struct test_host *host, json_t *given)
{
    AUTO(json_decref) json_t *params = given ?: json_object();
    json_t *rows = json_array(), *page;

    do {
        page = ask(host, "query", json_incref(params));
        assert_string_equal(text_at(page, "message"), "");
        json_array_extend(rows, json_object_get(page, "rows"));
        json_object_set(params, "cursor", json_object_get(page, "cursor"));
        json_object_del(params, "last");
    } while (json_is_true(json_object_get(page, "more")));
    return rows;
}

/* `expected` is one field of each row, such as "3 4 7". */
static void assert_column(struct test_host *host, json_t *params, const char *name,
                          const char *expected)
{
    AUTO(json_decref) json_t *rows = query_all(host, params);
    AUTO(buffer_release) struct buffer found = {0};

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        buffer_printf(&found, "%s%s", i ? " " : "", text_at(row, name));
        if (!*text_at(row, name))
            buffer_printf(&found, "%lld", json_number_at(row, name));
    }
    assert_string_equal(buffer_string(&found), expected);
}

TEST(an_outcome_is_folded_into_its_row)
{
    static const struct frame_outcome outcomes[] = {
        {.status = 200, .sent = true},
        {.status = 403, .refusal = REFUSAL_CREDENTIAL_MISSING},
        {.status = 502, .refusal = REFUSAL_UPSTREAM_FAILED},
        {.status = 200, .refusal = REFUSAL_INVALID_TOKEN, .sent = true},
    };
    struct test_host host;

    host_start(&host, "a");
    for (int i = 0; i < 5; i++)
        record_request(&host, request_to("api.test", VERDICT_ALLOW));
    for (size_t i = ARRAY_LEN(outcomes); i-- > 0;)
        audit_outcome(host.audit, i + 1, PATH_PROVIDER, &outcomes[i],
                      (struct token_counts){i ? 0 : 12});
    assert_column(&host, NULL, "status", "200 403 502 200 0");
    assert_column(&host, NULL, "verdict", "allow deny allow allow allow");
    assert_column(&host, NULL, "input_tokens", "12 0 0 0 0");
    assert_column(&host, json_pack("{s:s}", "reason", "upstream_failed"), "seq", "3");
    assert_intact(&host, 5);
    host_stop(&host);
}

TEST(any_bytes_are_stored_as_bounded_text)
{
    struct audit_request request = request_to("api.test", VERDICT_ALLOW);
    char long_target[5000];
    struct test_host host;

    host_start(&host, "a");
    request.method = SLICE("\033[2J\xff\0'");
    request.target = (struct slice){memset(long_target, 'a', 5000), 5000};
    assert_int_equal(record_request(&host, request), 1);
    assert_column(&host, NULL, "method", "\\x1b[2J\\xff\\x00'");
    assert_int_equal(meddle(&host, "SELECT length(target) FROM audit"), 1024 + 3);
    host_stop(&host);
}

/* One row a second from `start`. Every thousandth goes to rare.test; 5 and 5005 are refused late.
 */
static void write_long_log(struct test_host *host, uint64_t start)
{
    for (int seq = 1; seq <= LONG_LOG; seq++) {
        struct audit_request request = request_to(seq % 1000 ? "api.test" : "rare.test",
                                                  seq == 4500 ? VERDICT_DENY : VERDICT_ALLOW);

        request.time = start + (seq - 1) * SECOND;
        if (seq == 4096 || seq == 4097 || seq == LONG_LOG)
            request.operator_name = SLICE("other");
        audit_request(host->audit, &request, NULL, NULL);
    }
    RUN_UNTIL(meddle(host, "SELECT max(last_seq) FROM summary") == 2 * BLOCK_ROWS);
    for (int seq = 5; seq < LONG_LOG; seq += 5000)
        audit_outcome(host->audit, seq, PATH_CONNECT,
                      &(struct frame_outcome){.refusal = REFUSAL_PRIVATE_ADDRESS},
                      (struct token_counts){0});
}

static json_int_t total_of(const json_t *list, const char *name)
{
    json_int_t total = 0;

    for (size_t i = 0; i < json_array_size(list); i++)
        total += json_number_at(json_array_get(list, i), name);
    return total;
}

TEST(filters_counts_and_groups_agree_across_summaries)
{
    json_int_t start = clock_realtime() / HOUR * HOUR - DAY;
    struct test_host host;

    host_start(&host, "a");
    write_long_log(&host, start);
    assert_column(&host, json_pack("{s:s}", "operator", "other"), "seq", "4096 4097 8292");
    assert_column(&host, json_pack("{s:s}", "verdict", "deny"), "seq", "5 4500 5005");
    assert_column(&host, json_pack("{s:s, s:i}", "host", "rare.test", "limit", 3), "seq",
                  "1000 2000 3000 4000 5000 6000 7000 8000");
    assert_column(&host, json_pack("{s:s, s:i}", "host", "r*.test", "last", 2), "seq", "7000 8000");
    assert_column(&host, json_pack("{s:s}", "host", "ra_e*"), "seq", "");
    assert_column(
        &host,
        json_pack("{s:I, s:I}", "since", start + 4094 * SECOND, "until", start + 4097 * SECOND),
        "seq", "4095 4096 4097");

    json_t *buckets = json_object_get(
        ask(&host, "counts", json_pack("{s:I, s:I}", "since", start, "step", HOUR)), "buckets");

    assert_int_equal(json_number_at(json_array_get(buckets, 1), "allow"), 3600 - 2);
    assert_int_equal(total_of(buckets, "allow"), LONG_LOG - 3);
    assert_int_equal(total_of(buckets, "deny"), 3);

    json_t *groups = json_object_get(ask(&host, "refusals", NULL), "refusals");

    assert_int_equal(json_array_size(groups), 2);
    assert_string_equal(text_at(json_array_get(groups, 0), "reason"), "private_address");
    assert_int_equal(json_number_at(json_array_get(groups, 0), "count"), 2);

    assert_intact(&host, LONG_LOG);
    meddle(&host, "DELETE FROM summary WHERE host = 'rare.test' AND seq = 5000");
    assert_int_equal(json_number_at(verify_all(&host), "bad_seq"), BLOCK_ROWS + 1);
    host_stop(&host);
}

TEST(a_request_that_cannot_be_stored_is_recorded_later_as_refused)
{
    struct test_host host;

    host_start(&host, "a");
    record_request(&host, request_to("first.test", VERDICT_ALLOW));
    meddle(&host, "ALTER TABLE audit RENAME TO away");
    audit_outcome(host.audit, 1, PATH_PROVIDER, &(struct frame_outcome){.status = 201},
                  (struct token_counts){0});
    for (int i = 0; i < 3; i++)
        assert_true(record_request(&host, request_to("api.test", VERDICT_ALLOW)) < 0);
    meddle(&host, "ALTER TABLE away RENAME TO audit");
    RUN_UNTIL(meddle(&host, "SELECT CAST(sum(count) AS BIGINT) FROM audit"
                            " WHERE verdict = 'deny' AND reason = 'enforcement_unavailable'") == 3);
    assert_column(&host, json_pack("{s:s}", "verdict", "allow"), "status", "201");
    assert_true(json_is_true(json_object_get(verify_all(&host), "intact")));
    host_stop(&host);
}

static atomic_int flush_count;
static atomic_bool flushes_fail;

static void watched_flush(struct db *db)
{
    if (flushes_fail)
        db_fail(db, EIO, "The flush failed.");
    else if (!db_is_shared(db))
        sqlite_driver.flush(db);
    flush_count++;
}

/* Before the loop has run, so while no thread reads the target. */
static void watch_flushes(struct test_host *host, enum audit_sync sync)
{
    static struct db_driver watched;

    watched = *host->store->target.driver;
    watched.flush = watched_flush;
    host->store->target.driver = &watched;
    host->limits.sync = sync;
    audit_configure(host->audit, &host->limits);
}

TEST(by_default_the_flush_follows_the_verdict)
{
    struct test_host host;

    host_start(&host, "a");
    watch_flushes(&host, AUDIT_SYNC_SECOND);
    flushes_fail = true;
    assert_int_equal(record_request(&host, request_to("api.test", VERDICT_ALLOW)), 1);
    flush_count = 0;
    RUN_UNTIL(flush_count > 0);
    assert_int_equal(upkeep_checkpoint_seq(host.audit->upkeep), 0);
    flushes_fail = false;
    RUN_UNTIL(upkeep_checkpoint_seq(host.audit->upkeep) == 1);
    host_stop(&host);
}

/* The row is committed though its request was refused, as when a server's answer is lost. */
TEST(with_sync_always_a_failed_flush_denies_and_the_row_says_so)
{
    struct test_host host;

    host_start(&host, "a");
    watch_flushes(&host, AUDIT_SYNC_ALWAYS);
    assert_int_equal(record_request(&host, request_to("api.test", VERDICT_ALLOW)), 1);
    flushes_fail = true;
    assert_int_equal(record_request(&host, request_to("api.test", VERDICT_ALLOW)), -EINPROGRESS);
    flushes_fail = false;
    RUN_UNTIL(meddle(&host, "SELECT count(*) FROM outcome WHERE denied = 1") == 1);
    assert_column(&host, json_pack("{s:s}", "verdict", "allow"), "seq", "1");
    assert_true(json_is_true(json_object_get(verify_all(&host), "intact")));
    host_stop(&host);
}

static json_t *append(struct test_host *host, const char *batch, const char *event)
{
    return ask(host, "append",
               json_pack("{s:s, s:[{s:s, s:s, s:s}]}", "batch", batch, "events", "event", event,
                         "address", "192.0.2.1", "comm", batch));
}

TEST(a_repeated_append_is_stored_once)
{
    struct test_host host;

    host_start(&host, "a");
    append(&host, "one", EVENT_DROP);
    append(&host, "one", EVENT_DROP);
    host_restart(&host);
    assert_int_equal(json_object_size(append(&host, "one", EVENT_DROP)), 0);
    append(&host, "two", EVENT_DROP);
    assert_contains(text_at(append(&host, "3", EVENT_ADMIN), "message"), "agent role cannot");
    assert_contains(text_at(append(&host, "4", EVENT_ACTIVITY), "message"), "agent role cannot");
    assert_column(&host, NULL, "comm", "one two");
    assert_column(&host, json_pack("{s:s, s:i}", "host", "192.0.2.1", "last", 1), "address",
                  "192.0.2.1");
    host_stop(&host);
}

TEST(a_drop_counts_once_however_often_the_agent_must_offer_it)
{
    uint64_t before = counters.bpf_drops;
    struct test_host host;

    host_start(&host, "a");
    host.audit->folds.allowance.burst = 2;
    meddle(&host, "ALTER TABLE audit RENAME TO away");
    for (int i = 0; i < 5; i++)
        assert_string_equal(text_at(append(&host, "one", EVENT_DROP), "code"), "store_unavailable");
    meddle(&host, "ALTER TABLE away RENAME TO audit");
    append(&host, "one", EVENT_DROP);
    append(&host, "one", EVENT_DROP);
    assert_column(&host, NULL, "address", "192.0.2.1");
    assert_int_equal(counters.bpf_drops - before, 1);
    host_stop(&host);
}

TEST(the_hosts_rows_are_merged_by_time)
{
    struct test_host a, b;

    host_start(&a, "a");
    host_start(&b, "b");
    for (const char *turn = "abbaab"; *turn; turn++)
        record_request(*turn == 'a' ? &a : &b, request_to("api.test", VERDICT_ALLOW));
    assert_column(&a, json_pack("{s:i}", "limit", 2), "node", "a b b a a b");
    assert_column(&b, json_pack("{s:i}", "last", 4), "node", "b a a b");
    assert_column(&a, json_pack("{s:s}", "node", "b"), "node", "b b b");
    host_stop(&a);
    host_stop(&b);
}

TEST(outcomes_are_looked_up_by_key_even_without_statistics)
{
    AUTO(buffer_release) struct buffer plan = {0};
    struct test_host host;

    host_start(&host, "a");

    struct db db = {.target = &host.store->target, .patience = MINUTE};

    db_begin(&db, DB_READ);
    db_select(&db, "EXPLAIN " SELECT_JOINED(POSTGRES_OUTCOME) " ORDER BY a.seq DESC LIMIT 500",
              VALUES(int_value(1), int_value(0), int_value(LONG_LOG)));
    for (const struct value *row; (row = db_next(&db));)
        buffer_append(&plan, row->bytes);
    assert_int_equal(db_end(&db, NULL), 0);
    assert_contains(buffer_string(&plan), "AND (seq = a.seq)");
    assert_null(strstr(buffer_string(&plan), "Sort"));
    db_close(&db);
    host_stop(&host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_outcome_is_folded_into_its_row),
        STORE_TEST(any_bytes_are_stored_as_bounded_text),
        STORE_TEST(filters_counts_and_groups_agree_across_summaries),
        STORE_TEST(a_request_that_cannot_be_stored_is_recorded_later_as_refused),
        STORE_TEST(by_default_the_flush_follows_the_verdict),
        STORE_TEST(with_sync_always_a_failed_flush_denies_and_the_row_says_so),
        STORE_TEST(a_repeated_append_is_stored_once),
        STORE_TEST(a_drop_counts_once_however_often_the_agent_must_offer_it),
    };
    const struct CMUnitTest shared_tests[] = {
        STORE_TEST(the_hosts_rows_are_merged_by_time),
        STORE_TEST(outcomes_are_looked_up_by_key_even_without_statistics),
    };

    return run_on_both(tests, ARRAY_LEN(tests), shared_tests, ARRAY_LEN(shared_tests));
}
