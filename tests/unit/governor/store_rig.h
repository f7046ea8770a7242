/* For tests that run twice: on SQLite, and on a PostgreSQL server that they start. */
#pragma once

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "governor/audit/methods.h"
#include "governor/audit/state.h"
#include "tests/unit/unit.h"

static struct {
    char folder[32];
    char *server_bin; /* NULL while the tests run on SQLite. */
    sd_event *loop;
    unsigned test_number;
    char *url;
} rig = {.folder = "/tmp/tower-store-XXXXXX"};

/* The parts of a governor that are under test. */
struct test_host {
    struct layout layout;
    struct audit_config limits;
    struct store *store;
    struct audit *audit;
    json_t *records; /* By key: {value, revision}. */
};

#define RUN_UNTIL(condition)                                                                       \
    for (uint64_t limit_ = clock_monotonic() + MINUTE; !(condition);                               \
         sd_event_run(rig.loop, 10 * MSEC))                                                        \
        if (clock_monotonic() > limit_)                                                            \
    fail_msg("waited in vain for %s", #condition)

#define assert_succeeds(call, error)                                                               \
    if ((call) < 0)                                                                                \
    fail_msg("%s", (error).message)

static void as_server_user(const char *program, const char *arguments)
{
    AUTO(free)
    char *command = xasprintf("cd %s/server && setpriv --reuid=nobody --regid=nogroup "
                              "--clear-groups %s/%s %s >/dev/null",
                              rig.folder, rig.server_bin, program, arguments);

    assert_int_equal(system(command), 0);
}

static void start_server(void)
{
    AUTO(free) char *folder = xasprintf("%s/server", rig.folder);
    glob_t found;

    assert_int_equal(glob("/usr/lib/postgresql/*/bin", 0, NULL, &found), 0);
    rig.server_bin = xstrdup(found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    assert_int_equal(mkdir(folder, 0) | chmod(folder, 0777) | chmod(rig.folder, 0711), 0);
    as_server_user("initdb", "-D data -U tower -A trust -E UTF8 --locale=C --no-sync");
    as_server_user("pg_ctl", "-D data -l log -w -o \"-F -h '' -k $PWD\" start");
}

static int with_new_database(void **state)
{
    AUTO(free) char *arguments = xasprintf("-h $PWD -U tower test%u", ++rig.test_number);

    (void)state;
    free(TAKE_PTR(rig.url));
    if (rig.server_bin) {
        as_server_user("createdb", arguments);
        rig.url = xasprintf("postgresql:///test%u?user=tower&host=%s/server", rig.test_number,
                            rig.folder);
    }
    return 0;
}

#define STORE_TEST(test) cmocka_unit_test_setup(test, with_new_database)

static int run_on_both(const struct CMUnitTest *tests, size_t count,
                       const struct CMUnitTest *shared_tests, size_t shared_count)
{
    if (!mkdtemp(rig.folder) || sd_event_new(&rig.loop) < 0)
        return 1;

    int failures = _cmocka_run_group_tests("sqlite", tests, count, NULL, NULL);

    start_server();
    failures += _cmocka_run_group_tests("postgresql", tests, count, NULL, NULL);
    failures += _cmocka_run_group_tests("several hosts", shared_tests, shared_count, NULL, NULL);
    as_server_user("pg_ctl", "-D data -m immediate stop");
    folder_remove(rig.folder);
    return failures;
}

static void remember_record(void *context, const struct record *record)
{
    struct test_host *host = context;

    if (record->value)
        json_object_set_new(host->records, record->key,
                            json_pack("{s:O, s:I}", "value", record->value, "revision",
                                      (json_int_t)record->revision));
    else
        json_object_del(host->records, record->key);
}

static int host_try_start(struct test_host *host, const char *name, struct error *error)
{
    AUTO(free) char *dir = xasprintf("%s/%u-%s", rig.folder, rig.test_number, name);

    *host = (struct test_host){.records = json_object()};
    layout_init(&host->layout, dir);
    folder_make(host->layout.state_of[SERVICE_GOVERNOR], 0700);
    audit_config_defaults(&host->limits);
    return store_new(&(struct store_config){rig.url, .node = name}, &host->layout, &host->store,
                     error)
        ?: audit_new(host->store, &host->limits, &host->layout, &host->audit, error)
        ?: store_start(host->store, rig.loop, &(struct store_watcher){host, remember_record}, error)
        ?: audit_start(host->audit, rig.loop, error);
}

static void host_start(struct test_host *host, const char *name)
{
    struct error error;

    assert_succeeds(host_try_start(host, name, &error), error);
    RUN_UNTIL(store_available(host->store));
}

static void host_stop(struct test_host *host)
{
    audit_free(host->audit);
    store_free(host->store);
    json_decref(host->records);
    layout_release(&host->layout);
}

static void host_restart(struct test_host *host)
{
    AUTO(free) char *name = xstrdup(store_node_name(host->store));

    host_stop(host);
    host_start(host, name);
}

/* As someone else with access to the database would. Gives the first number of the result. */
static int64_t meddle(const struct test_host *host, const char *sql)
{
    struct db db = {.target = &host->store->target, .patience = MINUTE};
    struct error error;

    db_begin(&db, DB_WRITE);

    int64_t number = db_number(&db, sql, NULL, 0);

    assert_succeeds(db_end(&db, &error), error);
    db_close(&db);
    return number;
}
