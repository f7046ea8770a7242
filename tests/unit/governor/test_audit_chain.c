#include "tests/unit/governor/audit_rig.h"

static const struct frame_outcome answered = {.status = 200, .sent = true};

static void write_requests(struct test_host *host, int count)
{
    for (int i = 0; i < count; i++)
        audit_outcome(host->audit, record_request(host, request_to("api.test", VERDICT_ALLOW)),
                      PATH_PROVIDER, &answered, (struct token_counts){12, 300, 7});
}

static void start_with_six_rows(struct test_host *host)
{
    host_start(host, "a");
    write_requests(host, 6);
    assert_intact(host, 6);
    meddle(host, "CREATE TABLE audit_copy AS SELECT * FROM audit");
    meddle(host, "CREATE TABLE outcome_copy AS SELECT * FROM outcome");
}

static void assert_first_bad(struct test_host *host, json_int_t seq, const char *sql)
{
    const json_t *state = verify_all(host);

    if (json_number_at(state, "bad_seq") != seq || !json_is_false(json_object_get(state, "intact")))
        fail_msg("after `%s`: %s%s", sql, text_at(state, "problem"), text_at(state, "message"));
}

static void assert_caught(struct test_host *host, json_int_t seq, const char *sql)
{
    meddle(host, sql);
    assert_first_bad(host, seq, sql);
    meddle(host, "DELETE FROM audit");
    meddle(host, "DELETE FROM outcome");
    meddle(host, "INSERT INTO audit SELECT * FROM audit_copy");
    meddle(host, "INSERT INTO outcome SELECT * FROM outcome_copy");
}

/* Goes by the database's own list, so that a column added later cannot be forgotten. */
static void edit_every_column(struct test_host *host, const char *table)
{
    struct db db = {.target = &host->store->target, .patience = MINUTE};
    AUTO(json_decref) json_t *edits = json_array();

    db_begin(&db, DB_READ);
    db_select(&db,
              rig.url ? "SELECT CAST(column_name AS TEXT) FROM information_schema.columns"
                        " WHERE CAST(table_name AS TEXT) = $1"
                      : "SELECT name FROM pragma_table_info($1)",
              VALUES(string_value(table)));
    for (const struct value *row; (row = db_next(&db));)
        json_array_append_new(edits, json_sprintf("UPDATE %s SET %.*s = '77' WHERE seq = 3", table,
                                                  SLICE_ARG(row->bytes)));
    assert_int_equal(db_end(&db, NULL), 0);
    db_close(&db);
    assert_true(json_array_size(edits) > 10);
    for (size_t i = 0; i < json_array_size(edits); i++)
        assert_caught(host, 3, json_string_value(json_array_get(edits, i)));
}

TEST(every_column_is_covered)
{
    struct test_host host;

    start_with_six_rows(&host);
    edit_every_column(&host, "audit");
    edit_every_column(&host, "outcome");
    assert_caught(&host, 3, "UPDATE audit SET reason = '' WHERE seq = 3");
    assert_intact(&host, 6);
    host_stop(&host);
}

TEST(removed_moved_and_added_rows_are_named)
{
    struct test_host host;

    start_with_six_rows(&host);
    host_restart(&host);
    assert_caught(&host, 1, "DELETE FROM audit WHERE seq = 1");
    assert_caught(&host, 4, "DELETE FROM audit WHERE seq = 4");
    assert_caught(&host, 5, "DELETE FROM audit WHERE seq > 4");
    assert_caught(&host, 1, "DELETE FROM audit");
    assert_caught(&host, 2, "DELETE FROM outcome WHERE seq IN (2, 4)");
    assert_caught(&host, 6, "DELETE FROM outcome WHERE seq = 6");
    assert_caught(&host, 7, "INSERT INTO audit (seq, node, event) VALUES (7, 1, 'admin.action')");
    assert_caught(&host, 7, "INSERT INTO audit (seq, node) VALUES (9000000000000000000, 1)");
    meddle(&host, "UPDATE audit SET seq = seq + 100 WHERE seq IN (2, 5)");
    assert_caught(&host, 2, "UPDATE audit SET seq = 107 - seq WHERE seq > 100");
    assert_intact(&host, 6);
    host_stop(&host);
}

TEST(new_rows_do_not_hide_a_cut_tail)
{
    struct test_host host;

    start_with_six_rows(&host);
    meddle(&host, "DELETE FROM audit WHERE seq > 4");
    host_restart(&host);
    assert_int_equal(record_request(&host, request_to("api.test", VERDICT_ALLOW)), 7);
    host_restart(&host);
    assert_first_bad(&host, 5, "a cut");
    host_stop(&host);
}

TEST(a_lost_checkpoint_is_remembered)
{
    struct test_host host;

    start_with_six_rows(&host);

    AUTO(free) char *path = xstrdup(host.audit->checkpoint_path);

    host_stop(&host);
    assert_int_equal(unlink(path), 0);
    host_start(&host, "a");
    write_requests(&host, 2);
    host_restart(&host);
    assert_contains(text_at(verify_all(&host), "problem"), "lost when the log ended at row 6");
    host_stop(&host);
}

static void write_old_requests(struct test_host *host, int count)
{
    struct audit_request request = request_to("old.test", VERDICT_ALLOW);

    request.time = clock_realtime() - 100 * DAY;
    while (--count)
        audit_request(host->audit, &request, NULL, NULL);
    audit_outcome(host->audit, record_request(host, request), PATH_PROVIDER, &answered,
                  (struct token_counts){12, 300, 7});
}

TEST(retention_by_age_keeps_the_chain_and_believes_no_forged_time)
{
    struct test_host host;

    host_start(&host, "a");
    host.limits.max_age = 1000 * DAY;
    audit_configure(host.audit, &host.limits);
    write_old_requests(&host, 5000);
    write_requests(&host, 3);
    meddle(&host, "UPDATE audit SET time = time - 9000000000000 WHERE seq = 5001");
    host_restart(&host);
    RUN_UNTIL(meddle(&host, "SELECT min(seq) FROM audit") ==
              5000); /* It shows the next out of line. */
    assert_first_bad(&host, 5001, "backdating");
    meddle(&host, "UPDATE audit SET time = time + 9000000000000 WHERE seq = 5001");
    host_restart(&host);
    RUN_UNTIL(meddle(&host, "SELECT min(seq) FROM audit") == 5001);
    assert_intact(&host,
                  3 + meddle(&host, "SELECT count(*) FROM audit WHERE event = 'log.trimmed'"));
    assert_int_equal(meddle(&host, "SELECT min(seq) FROM outcome"), 5001);
    assert_int_equal(meddle(&host, "SELECT count(*) FROM summary"), 0);
    meddle(&host, "DELETE FROM audit WHERE seq = 5001");
    assert_first_bad(&host, 5001, "a removal next to the anchor");
    host_stop(&host);
}

TEST(a_fault_at_the_anchor_is_reported)
{
    struct test_host host;

    host_start(&host, "a");
    write_old_requests(&host, 3);
    RUN_UNTIL(meddle(&host, "SELECT count(*) FROM audit WHERE seq <= 3") == 0);
    assert_intact(&host, 1);
    meddle(&host, "DELETE FROM audit");
    assert_first_bad(&host, 4, "the removal of retention's own row");
    host_stop(&host);
}

TEST(retention_by_size_keeps_the_newest)
{
    struct test_host host;

    host_start(&host, "a");
    host.limits.max_age = 1000 * DAY;
    host.limits.max_size = 200000;
    audit_configure(host.audit, &host.limits);
    write_old_requests(&host, 6000);
    RUN_UNTIL(meddle(&host, "SELECT count(*) FROM audit") < 2000);
    host_restart(&host);
    assert_true(json_is_true(json_object_get(verify_all(&host), "intact")));
    assert_int_equal(
        meddle(&host, "SELECT max(seq) FROM audit WHERE event IS DISTINCT FROM 'log.trimmed'"),
        6000);
    host_stop(&host);
}

/* Rows 1 and 3001 are another operator's, so the others leave gaps between them. */
TEST(a_gap_is_believed_only_as_retention_signed_it)
{
    static const char *const forgeries[] = {
        "DELETE FROM audit WHERE seq = 3001",
        "DELETE FROM gap",
        "UPDATE gap SET mac = (SELECT mac FROM audit WHERE seq = 1)",
    };

    for (size_t i = 0; i < ARRAY_LEN(forgeries); i++) {
        struct audit_request quiet = request_to("quiet.test", VERDICT_ALLOW);
        struct test_host host;
        char name[] = {(char)('a' + i), '\0'};

        quiet.operator_name = SLICE("quiet");
        host_start(&host, name);
        host.limits.max_age = 1000 * DAY;
        audit_configure(host.audit, &host.limits);
        for (int half = 0; half < 2; half++) {
            audit_outcome(host.audit, record_request(&host, quiet), PATH_PROVIDER, &answered,
                          (struct token_counts){0});
            write_old_requests(&host, 2999);
        }
        host.limits.max_size = 200000;
        audit_configure(host.audit, &host.limits);
        RUN_UNTIL(meddle(&host, "SELECT count(*) FROM audit WHERE seq = 3002") == 0);
        assert_true(json_is_true(json_object_get(verify_all(&host), "intact")));
        assert_int_equal(meddle(&host, "SELECT count(*) FROM audit WHERE host = 'quiet.test'"), 2);
        meddle(&host, forgeries[i]);
        assert_false(json_is_true(json_object_get(verify_all(&host), "intact")));
        meddle(&host, "DELETE FROM audit");
        host_stop(&host);
    }
}

TEST(hosts_have_chains_of_their_own)
{
    struct test_host a, b;

    host_start(&a, "a");
    host_start(&b, "b");
    write_requests(&a, 2);
    write_requests(&b, 3);
    meddle(&a, "UPDATE audit SET port = 80 WHERE node = 2 AND seq = 2");
    assert_intact(&a, 2);
    assert_first_bad(&b, 2, "an edit");
    host_stop(&a);
    host_stop(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_column_is_covered),
        STORE_TEST(removed_moved_and_added_rows_are_named),
        STORE_TEST(new_rows_do_not_hide_a_cut_tail),
        STORE_TEST(a_lost_checkpoint_is_remembered),
        STORE_TEST(retention_by_age_keeps_the_chain_and_believes_no_forged_time),
        STORE_TEST(a_fault_at_the_anchor_is_reported),
        STORE_TEST(retention_by_size_keeps_the_newest),
        STORE_TEST(a_gap_is_believed_only_as_retention_signed_it),
    };
    const struct CMUnitTest shared_tests[] = {STORE_TEST(hosts_have_chains_of_their_own)};

    return run_on_both(tests, ARRAY_LEN(tests), shared_tests, ARRAY_LEN(shared_tests));
}
