#include "gateway/request/bill.h"

#include <sys/param.h>

/* Some streams have figures in every event. */
#define WORTH_A_REPORT 1024
#define WORTH_A_NOTE 64

static uint64_t sum_of(const struct token_counts *tokens)
{
    return tokens->input + tokens->cache_reads + tokens->output + tokens->estimated;
}

static uint64_t take_growth(uint64_t now, uint64_t *charged)
{
    uint64_t growth = now > *charged ? MIN(now - *charged, TOKENS_MAX) : 0;

    *charged += growth;
    return growth;
}

static void report(struct bill *bill, struct token_counts total, struct frame_usage usage)
{
    usage.provider = bill->asked->provider;
    usage.sandbox = bill->asked->sandbox;
    usage.tokens = (struct token_counts){
        take_growth(total.input, &bill->charged.input),
        take_growth(total.cache_reads, &bill->charged.cache_reads),
        take_growth(total.output, &bill->charged.output),
        take_growth(total.estimated, &bill->charged.estimated),
    };
    if (token_counts_any(&usage.tokens))
        lease_report_usage(bill->lease, usage);
}

/* Providers do not bill a call that they refuse. With no status, the client left first. */
static uint64_t estimate(const struct bill *bill, const struct meter_reading *read)
{
    const struct frame_outcome *outcome = &bill->lease->outcome;
    enum call_cost cost = bill->forecast.cost;

    if (!outcome->sent || outcome->status >= 300 || cost < COST_REPORTED ||
        (cost == COST_REPORTED && !read->has_figures))
        return 0;
    return (read->has_input ? 0 : bill->forecast.likely_input) +
           (cost == COST_INPUT || cost == COST_BATCH ? 0 : read->tokens.estimated);
}

void bill_update(struct bill *bill, const struct meter_reading *read)
{
    struct token_counts total = read->tokens;
    struct forecast forecast = bill->forecast;
    uint64_t before = sum_of(&bill->charged);

    total.estimated = 0;
    if (forecast.cost < COST_REPORTED || forecast.cost == COST_BATCH ||
        (before && sum_of(&total) < before + WORTH_A_REPORT))
        return;
    if (read->has_input && !forecast.may_loop)
        forecast.most_input = total.input + total.cache_reads;

    uint64_t bound = forecast_bound(&forecast);

    report(bill, total,
           (struct frame_usage){.reserve = bound - MIN(bound, sum_of(&total)),
                                .owed = MIN(estimate(bill, read), TOKENS_MAX)});
}

void bill_note_progress(struct bill *bill, const struct meter_reading *read)
{
    uint64_t owed = MIN(estimate(bill, read), TOKENS_MAX), known = bill->lease->request.owed;

    if (owed > known + WORTH_A_NOTE || owed + WORTH_A_NOTE < known)
        lease_report_usage(bill->lease, (struct frame_usage){.provider = bill->asked->provider,
                                                             bill->asked->sandbox,
                                                             .reserve = TOKENS_MAX,
                                                             owed});
}

static enum charge_kind kind_of(const struct bill *bill, const struct meter_reading *read)
{
    if (bill->forecast.cost == COST_BATCH)
        return CHARGE_BATCH;
    if (bill->forecast.cost < COST_REPORTED)
        return CHARGE_BALANCE;
    return read->deferred && !sum_of(&bill->charged) ? CHARGE_ADVANCE : CHARGE_PLAIN;
}

/* "batches/7" in a reply is the "7" of a path. */
static struct slice last_segment(const char *id)
{
    const char *slash = strrchr(id, '/');

    return slice_of(slash ? slash + 1 : id);
}

void bill_settle(struct bill *bill, const struct meter_reading *read)
{
    static const struct meter_reading nothing;
    struct frame_usage usage = {0};
    struct token_counts total = (read = read ?: &nothing)->tokens;

    /* An advance of nothing would leave no trace for the balance to find. */
    total.estimated =
        estimate(bill, read)
            ?: read->deferred && !read->has_figures && bill->forecast.cost == COST_TOKENS;
    usage.kind = kind_of(bill, read);
    if (usage.kind != CHARGE_PLAIN)
        usage.id = bill->batch.len ? slice_head(bill->batch, METER_ID_MAX) : last_segment(read->id);
    report(bill, total, usage);
}
