/* fill-log DIR REQUESTS BATCH: writes that many requests and their outcomes into DIR's SQLite log,
 * BATCH to a commit, with the governor's own code and default settings. Prints what they cost. */

#include <stdio.h>
#include <time.h>

#include "common/base/memory.h"
#include "common/host/service.h"
#include "governor/audit/audit.h"

#define LOG_SPAN (30 * DAY)

struct bench {
    sd_event *loop;
    struct audit *audit;
    uint64_t total, issued, stored, start;
    uint64_t *seqs;
    size_t seq_count;
};

static void on_stored(void *context, int status, uint64_t seq)
{
    struct bench *bench = context;

    if (status < 0)
        exit(EXIT_FAILURE);
    bench->seqs[bench->seq_count++] = seq;
    bench->stored++;
}

/* Five busy operators. One request in 100,000 comes from a rare one, one goes to a rare host, and
 * one is refused. */
static void issue(struct bench *bench)
{
    static const char *const operators[] = {"alpha", "bravo", "charlie", "delta", "echo"};
    uint64_t number = bench->issued++, phase = number % 100000;
    struct audit_request request = {
        .time = bench->start + LOG_SPAN / bench->total * number,
        .operator_name = slice_of(phase == 1 ? "rare" : operators[number % ARRAY_LEN(operators)]),
        .company = SLICE("acme"),
        .tenant_user = SLICE("u1"),
        .agent_profile = SLICE("coding"),
        .environment = SLICE("production"),
        .token_id = SLICE("a1b2c3d4e5f6"),
        .path = PATH_PROVIDER,
        .host = slice_of(phase == 2 ? "rare.test" : "api.provider.test"),
        .port = 443,
        .provider = SLICE("provider"),
        .method = SLICE("POST"),
        .target = SLICE("/v1/messages"),
        .verdict = phase == 3 ? VERDICT_DENY : VERDICT_ALLOW,
        .refusal = phase == 3 ? REFUSAL_CAPABILITY_DENIED : REFUSAL_NONE,
        .rule = SLICE("tower.yaml:14"),
    };

    audit_admit(bench->audit, request.sandbox, request.operator_name);
    audit_request(bench->audit, &request, on_stored, bench);
}

static void run_batch(struct bench *bench, size_t size)
{
    static const struct frame_outcome outcome = {
        .status = 200, .sent = true, .request_bytes = 300, .response_bytes = 1024, .duration = 900};

    for (size_t i = 0; i < bench->seq_count; i++)
        audit_outcome(bench->audit, bench->seqs[i], PATH_PROVIDER, &outcome,
                      (struct token_counts){0});
    bench->seq_count = 0;
    while (size-- && bench->issued < bench->total)
        issue(bench);
    audit_commit(bench->audit);
    while (bench->stored < bench->issued)
        sd_event_run(bench->loop, SECOND);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void measure(struct bench *bench, size_t batch)
{
    size_t rounds = (bench->total + batch - 1) / batch;
    AUTO(free) uint32_t *times = xcalloc(rounds, sizeof(*times));
    clock_t cpu_before = clock();

    for (size_t round = 0; round < rounds; round++) {
        uint64_t before = clock_monotonic();

        run_batch(bench, batch);
        times[round] = clock_monotonic() - before;
        if (round % 16 == 0) /* For the timers. The loop's own cost is not the log's. */
            sd_event_run(bench->loop, 0);
    }
    audit_free(bench->audit);

    double cpu = (double)(clock() - cpu_before) * SECOND / CLOCKS_PER_SEC;

    qsort(times, rounds, sizeof(*times), ascending);
    printf("%zu to a commit: %.1f us of CPU a request; a commit takes %u us (median)\n", batch,
           cpu / (double)bench->total, times[rounds / 2]);
}

static void ignore_record(void *context, const struct record *record)
{
    (void)context, (void)record;
}

int main(int argc, char **argv)
{
    struct bench bench = {.start = clock_realtime() - LOG_SPAN};
    AUTO(store_free) struct store *store = NULL;
    struct audit_config config;
    struct layout layout;
    struct error error;
    uint64_t batch = 0;

    if (argc != 4 || text_parse_uint(slice_of(argv[2]), UINT32_MAX, &bench.total) < 0 ||
        text_parse_uint(slice_of(argv[3]), 4096, &batch) < 0 || !batch || !bench.total ||
        sd_event_new(&bench.loop) < 0) {
        fputs("Usage: fill-log DIR REQUESTS BATCH\n", stderr);
        return 2;
    }
    layout_init(&layout, argv[1]);
    audit_config_defaults(&config);
    if (service_prepare(SERVICE_GOVERNOR, &layout, &error) < 0 ||
        service_drop_privileges(SERVICE_GOVERNOR, &error) < 0 ||
        store_new(&(struct store_config){0}, &layout, &store, &error) < 0 ||
        audit_new(store, &config, &layout, &bench.audit, &error) < 0 ||
        store_start(store, bench.loop, &(struct store_watcher){.on_record = ignore_record},
                    &error) ||
        audit_start(bench.audit, bench.loop, &error) < 0)
        return service_fail(&error);
    bench.seqs = xcalloc(batch, sizeof(*bench.seqs));
    measure(&bench, batch);
    free(bench.seqs);
    return 0;
}
