#include "governor/store/schema.h"
#include "tests/unit/governor/store_rig.h"

#define PENDING 1

static void note_status(void *context, int status, const struct error *error)
{
    (void)error;
    *(int *)context = status;
}

static int write_all(struct test_host *host, const struct record *records, size_t count)
{
    int status = PENDING;

    store_write(host->store, records, count, note_status, &status);
    RUN_UNTIL(status != PENDING);
    return status;
}

/* A `number` of 0 removes the record. */
static int put(struct test_host *host, const char *key, int number, uint64_t revision)
{
    AUTO(json_decref) json_t *value = number ? json_integer(number) : NULL;

    return write_all(host, &(struct record){"token", key, value, .revision = revision}, 1);
}

static json_int_t field(const struct test_host *host, const char *key, const char *name)
{
    return json_integer_value(json_object_get(json_object_get(host->records, key), name));
}

TEST(records_are_reported_and_outlast_a_restart)
{
    struct test_host host;

    host_start(&host, "a");
    assert_int_equal(put(&host, "kept", 1, 0) | put(&host, "kept", 2, 0), 0);
    assert_int_equal(put(&host, "removed", 3, 0), 0);
    assert_int_equal(field(&host, "removed", "value"), 3);
    assert_int_equal(put(&host, "removed", 0, 0), 0);
    assert_int_equal(write_all(&host, &(struct record){"token", "expired", json_true(), 1}, 1), 0);
    host_restart(&host);
    assert_int_equal(json_object_size(host.records), 1);
    assert_int_equal(field(&host, "kept", "value"), 2);
    host_stop(&host);
}

TEST(a_stale_revision_refuses_the_whole_write)
{
    struct test_host host;

    host_start(&host, "a");
    put(&host, "approval", 1, 0);

    uint64_t first = field(&host, "approval", "revision");
    const struct record both[] = {{"token", "other", json_true()},
                                  {"token", "approval", json_true(), .revision = first}};

    assert_int_equal(put(&host, "approval", 2, first), 0);
    assert_int_equal(write_all(&host, both, 2), -ESTALE);
    assert_int_equal(field(&host, "approval", "value"), 2);
    assert_null(json_object_get(host.records, "other"));
    host_stop(&host);
}

static void add_up(void *context, struct slice key, int64_t sum)
{
    (void)key;
    *(int64_t *)context += sum;
}

TEST(counters_go_on_from_where_they_were)
{
    struct test_host host;
    int64_t total = 0;

    host_start(&host, "a");
    store_counter_add(host.store, SLICE("tokens/a"), 5, 0);
    store_counter_add(host.store, SLICE("tokens/b"), 30, clock_realtime() + HOUR);
    store_counter_add(host.store, SLICE("tokens/expired"), 400, 1);
    store_counter_add(host.store, SLICE("requests/a"), 5000, 0);
    host_restart(&host);
    store_counter_add(host.store, SLICE("tokens/a"), 2, 0);
    host_restart(&host);
    assert_int_equal(store_counter(host.store, SLICE("tokens/a")), 7);
    store_counters_each(host.store, SLICE("tokens/"), add_up, &total);
    assert_int_equal(total, 37);
    host_stop(&host);
}

static int migrate(struct test_host *host, const char *const *extra_step)
{
    const char *const *steps[16];
    struct db db = {.target = &host->store->target, .patience = MINUTE};

    memcpy(steps, current_schema.steps, current_schema.version * sizeof(*steps));
    steps[current_schema.version] = extra_step;

    int status = schema_migrate(&db, &(struct schema){steps, current_schema.version + 1}, NULL);

    db_close(&db);
    return status;
}

TEST(a_migration_is_whole_or_absent_and_a_newer_schema_is_refused)
{
    static const char *const good[] = {"ALTER TABLE record ADD COLUMN note BYTES", NULL};
    static const char *const bad[] = {"ALTER TABLE record ADD COLUMN note BYTES", "NONSENSE", NULL};
    struct test_host host;
    struct error error;

    host_start(&host, "a");
    put(&host, "kept", 1, 0);
    assert_true(migrate(&host, bad) < 0);
    assert_int_equal(meddle(&host, "SELECT version FROM meta"), current_schema.version);
    assert_int_equal(migrate(&host, good) | migrate(&host, good), 0);
    assert_int_equal(meddle(&host, "SELECT count(*) FROM record WHERE note IS NULL"), 1);
    host_stop(&host);

    assert_int_equal(host_try_start(&host, "a", &error), -EPROTONOSUPPORT);
    assert_contains(error.message, "newer than version");
    host_stop(&host);
}

TEST(hosts_see_each_others_records_and_counters)
{
    struct test_host a, b;

    host_start(&a, "a");
    host_start(&b, "b");
    put(&a, "token", 1, 0);
    RUN_UNTIL(field(&b, "token", "value") == 1);

    uint64_t revision = field(&b, "token", "revision");

    assert_int_equal(put(&b, "token", 0, revision), 0);
    assert_int_equal(put(&a, "token", 2, revision), -ESTALE);
    assert_null(json_object_get(a.records, "token"));

    for (int round = 1; round <= 2; round++) {
        store_counter_add(a.store, SLICE("n"), 3, 0);
        store_counter_add(b.store, SLICE("n"), 4, 0);
        RUN_UNTIL(store_counter(a.store, SLICE("n")) == round * 7);
        RUN_UNTIL(store_counter(b.store, SLICE("n")) == round * 7);
    }
    host_stop(&a);
    host_stop(&b);
}

/* As a revoked token does, a day later. */
TEST(a_host_that_was_cut_off_hears_of_a_change_that_has_expired_since)
{
    AUTO(json_decref) json_t *revoked = json_integer(2);
    struct test_host a, b;

    host_start(&a, "a");
    host_start(&b, "b");
    put(&a, "token", 1, 0);
    RUN_UNTIL(field(&b, "token", "value") == 1 && !b.store->exchanging);
    b.store->exchanging = true; /* So it starts no exchange. */

    write_all(&a, &(struct record){"token", "token", revoked, clock_realtime() - DAY}, 1);
    write_all(&a, &(struct record){"token", "ancient", revoked, 1}, 1);
    a.store->next_purge = 0;
    RUN_UNTIL(meddle(&a, "SELECT count(*) FROM record WHERE key = 'ancient'") == 0);
    put(&a, "later", 3, 0);

    b.store->exchanging = false;
    alarm_set(&b.store->next_exchange, 0);
    RUN_UNTIL(field(&b, "later", "value") == 3);
    assert_int_equal(field(&b, "token", "value"), 2);
    host_stop(&a);
    host_stop(&b);
}

TEST(a_lost_server_comes_back_with_nothing_lost)
{
    struct test_host host;

    host_start(&host, "a");
    as_server_user("pg_ctl", "-D data -m fast stop");
    RUN_UNTIL(!store_available(host.store));
    store_counter_add(host.store, SLICE("n"), 3, 0);
    assert_true(put(&host, "token", 1, 0) < 0);
    as_server_user("pg_ctl", "-D data -l log -w -o \"-F -h '' -k $PWD\" start");
    RUN_UNTIL(store_available(host.store) &&
              meddle(&host, "SELECT amount FROM counter WHERE key = 'n'") == 3);
    host_stop(&host);
}

TEST(a_running_host_stops_when_another_upgrades_the_schema)
{
    struct test_host host;

    host_start(&host, "a");
    meddle(&host, "UPDATE meta SET version = 99");
    RUN_UNTIL(strstr(host.store->problem.message, "schema version 99"));
    assert_false(store_available(host.store));
    host_stop(&host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(records_are_reported_and_outlast_a_restart),
        STORE_TEST(a_stale_revision_refuses_the_whole_write),
        STORE_TEST(counters_go_on_from_where_they_were),
        STORE_TEST(a_migration_is_whole_or_absent_and_a_newer_schema_is_refused),
    };
    const struct CMUnitTest shared_tests[] = {
        STORE_TEST(hosts_see_each_others_records_and_counters),
        STORE_TEST(a_host_that_was_cut_off_hears_of_a_change_that_has_expired_since),
        STORE_TEST(a_lost_server_comes_back_with_nothing_lost),
        STORE_TEST(a_running_host_stops_when_another_upgrades_the_schema),
    };

    return run_on_both(tests, ARRAY_LEN(tests), shared_tests, ARRAY_LEN(shared_tests));
}
