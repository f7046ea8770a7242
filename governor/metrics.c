/* Every label's value is a constant or a name from the configuration, so none needs escaping and
 * the runtime can add no series. */
#include "governor/metrics.h"

#include <inttypes.h>
#include <stdarg.h>

#include "common/base/memory.h"
#include "governor/audit/counters.h"
#include "governor/verdict/approval.h"

struct metrics_page {
    struct buffer *text;
    const char *family; /* That samples now belong to. */
};

static void family(struct metrics_page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    buffer_printf(page->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void PRINTF_LIKE(3)
    sample(struct metrics_page *page, uint64_t value, const char *labels_format, ...)
{
    va_list args;

    va_start(args, labels_format);
    AUTO(free) char *labels = xvasprintf(labels_format, args);
    va_end(args);
    buffer_printf(page->text, "%s{%s} %" PRIu64 "\n", page->family, labels, value);
}

static void single(struct metrics_page *page, const char *name, const char *type, const char *help,
                   uint64_t value)
{
    family(page, name, type, help);
    buffer_printf(page->text, "%s %" PRIu64 "\n", name, value);
}

static void add_requests(struct metrics_page *page)
{
    family(page, "tower_requests_total", "counter",
           "Requests, by path and the governor's verdict.");
    for (enum request_path path = 0; path <= PATH_CONNECT; path++)
        for (enum verdict verdict = 0; verdict <= VERDICT_SYNTHETIC; verdict++)
            if (path ||
                verdict == VERDICT_DENY) /* A request that names no path is never allowed. */
                sample(page, counters.requests[path][verdict], "path=\"%s\",verdict=\"%s\"",
                       path ? request_path_name(path) : "none", verdict_name(verdict));

    family(page, "tower_refusals_total", "counter",
           "Requests that were refused or failed, by code.");
    for (enum refusal refusal = REFUSAL_NONE + 1; refusal < REFUSAL_COUNT; refusal++)
        sample(page, counters.refusals[refusal], "reason=\"%s\"", refusal_code(refusal));
}

static void add_durations(struct metrics_page *page)
{
    const char *name = "tower_request_duration_seconds";
    uint64_t count = 0;

    family(page, name, "histogram", "Provider and region calls, to the reply's last byte.");
    page->family = "tower_request_duration_seconds_bucket";
    for (size_t i = 0; i < DURATION_BOUND_COUNT; i++) {
        count += counters.durations[i];
        sample(page, count, "le=\"%g\"", (double)duration_bounds[i] / SECOND);
    }
    count += counters.durations[DURATION_BOUND_COUNT];
    sample(page, count, "le=\"+Inf\"");
    buffer_printf(page->text, "%s_sum %.6f\n%s_count %" PRIu64 "\n", name,
                  (double)counters.duration_sum / SECOND, name, count);
}

static void add_model_tokens(struct metrics_page *page)
{
    struct hashmap_walk walk = {0};

    family(page, "tower_model_tokens_total", "counter", "Model tokens used through this host.");
    for (struct hashmap_entry *entry; (entry = hashmap_next(&counters.tokens_used, &walk));) {
        const struct tokens_used *used = entry->value;
        const char *const kinds[] = {"input", "cache_read", "output", "estimated"};
        const uint64_t amounts[] = {used->counts.input, used->counts.cache_reads,
                                    used->counts.output, used->counts.estimated};

        for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
            sample(page, amounts[i], "operator=\"%s\",provider=\"%s\",kind=\"%s\"",
                   used->operator_name, used->provider, kinds[i]);
    }
}

static void add_budgets(struct metrics_page *page, struct governor *governor, uint64_t now)
{
    const struct config *config = governor->policy->config;
    const struct operator_config *first = config->operators, *who;

    family(page, "tower_budget_used_tokens", "gauge",
           "Model tokens used today (UTC) on all hosts.");
    for (who = first; who < first + config->operator_count; who++)
        sample(page, budget_tokens_today(&governor->budgets, who->name, now), "operator=\"%s\"",
               who->name);

    family(page, "tower_budget_limit_tokens", "gauge", "tokens_per_day, where it is set.");
    for (who = first; who < first + config->operator_count; who++)
        if (who->profile->limits.tokens_per_day)
            sample(page, who->profile->limits.tokens_per_day, "operator=\"%s\"", who->name);
}

static uint64_t count_in_state(const json_t *workloads, const char *state)
{
    uint64_t count = 0;

    for (size_t i = 0; i < json_array_size(workloads); i++)
        count += strcmp(json_text_at(json_array_get(workloads, i), "state") ?: "", state) == 0;
    return count;
}

static void add_workloads(struct metrics_page *page, const json_t *report)
{
    static const char *const states[] = {"enforced", "waiting", "broken"};

    family(page, "tower_workloads", "gauge", "Sandboxes and pins, by the state of their walls.");
    for (size_t i = 0; report && i < ARRAY_LEN(states); i++) {
        sample(page, count_in_state(json_object_get(report, "sandboxes"), states[i]),
               "kind=\"sandbox\",state=\"%s\"", states[i]);
        sample(page, count_in_state(json_object_get(report, "pins"), states[i]),
               "kind=\"pin\",state=\"%s\"", states[i]);
    }
}

static void add_vault(struct metrics_page *page, const json_t *report)
{
    static const char *const states[] = {"ok", "sealed", "down", "unknown"};
    const char *actual = json_text_at(json_object_get(report, "vault"), "status") ?: "unknown";

    family(page, "tower_vault_state", "gauge", "1 for the state that tower-agent last saw.");
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        sample(page, strcmp(states[i], actual) == 0, "state=\"%s\"", states[i]);
}

/* Without tower-agent nothing is known of the services that it checks, and they have no sample. */
static void add_services(struct metrics_page *page, const json_t *report)
{
    family(page, "tower_service_up", "gauge", "1 if the service answers.");
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++) {
        const char *state =
            each == SERVICE_GOVERNOR ? "running"
            : each == SERVICE_AGENT
                ? (report ? "running" : "stopped")
                : json_text_at(json_object_get(report, "services"), service_name(each));

        if (state)
            sample(page, strcmp(state, "running") == 0, "service=\"%s\"", service_name(each));
    }
}

static void add_host(struct metrics_page *page, const struct governor *governor)
{
    const json_t *report = governor_current_report(governor);

    family(page, "tower_kernel_drops_total", "counter", "Packets and calls that a wall stopped.");
    sample(page, counters.bpf_drops, "layer=\"bpf\"");
    sample(page, counters.nft_drops, "layer=\"nft\"");
    single(page, "tower_repairs_total", "counter", "Walls that were changed, and raised again.",
           counters.repairs);
    single(page, "tower_agent_up", "gauge", "1 while tower-agent reports.", report != NULL);
    add_services(page, report);
    add_workloads(page, report);
    add_vault(page, report);
}

static uint64_t count_waiting(const struct hashmap *approvals, uint64_t now)
{
    struct hashmap_walk walk = {0};
    uint64_t count = 0;

    for (struct hashmap_entry *entry; (entry = hashmap_next(approvals, &walk));)
        count += approval_waits(entry->value, now);
    return count;
}

static void add_governor(struct metrics_page *page, const struct governor *governor, uint64_t now)
{
    AUTO(json_decref) json_t *audit = audit_status(governor->audit);
    AUTO(json_decref) json_t *store = store_status(governor->store);

    single(page, "tower_approvals_waiting", "gauge", "Requests that wait for a person.",
           count_waiting(&governor->approvals, now));
    single(page, "tower_audit_writable", "gauge", "0 while the log fails, and so all is denied.",
           json_is_true(json_object_get(audit, "writable")));
    single(page, "tower_store_damaged", "gauge", "1 if a part of the database cannot be read.",
           json_object_get(store, "damage") != NULL);
    single(page, "tower_audit_upkeep_failing", "gauge",
           "1 while retention or the checkpoint fails.",
           json_object_get(audit, "upkeep_error") != NULL);
    single(page, "tower_audit_rows_total", "counter", "Rows that this host has ever appended.",
           json_number_at(audit, "seq"));
    family(page, "tower_build_info", "gauge", "The governor's version.");
    sample(page, 1, "version=\"%s\"", TOWER_VERSION);
}

void metrics_render(struct governor *governor, struct buffer *out)
{
    struct metrics_page page = {out};
    uint64_t now = clock_realtime();

    add_requests(&page);
    add_durations(&page);
    add_model_tokens(&page);
    add_budgets(&page, governor, now);
    add_host(&page, governor);
    add_governor(&page, governor, now);
}
