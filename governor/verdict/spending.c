#include "governor/verdict/spending.h"

#include "governor/audit/counters.h"

#define WAITING_PER_OPERATOR 256
#define COUNTED_NAME_MAX 128

void spending_reserve(struct lease *lease, uint64_t tokens)
{
    struct governor *governor = lease->governor;

    if (tokens == lease->reserved)
        return;
    budget_reserve(&governor->budgets, lease->operator_name, (int64_t)(tokens - lease->reserved));
    if (tokens < lease->reserved && !TAILQ_EMPTY(&governor->waiting))
        verdict_server_wake(governor->verdicts);
    lease->reserved = tokens;
}

/* The runtime chose it, and the store's keys are text. */
static struct slice as_key(struct slice name, struct buffer *storage)
{
    text_escape(storage, slice_head(name, COUNTED_NAME_MAX));
    return buffer_slice(storage);
}

static void add_counts(struct token_counts *sum, struct token_counts more)
{
    sum->input += more.input;
    sum->cache_reads += more.cache_reads;
    sum->output += more.output;
    sum->estimated += more.estimated;
}

void spending_charge(struct governor *governor, struct lease *lease,
                     const struct frame_usage *usage, uint64_t now)
{
    const struct config *config = governor->policy->config;
    const struct operator_config *who = config_operator(config, usage->operator_name);
    const struct provider *provider = config_provider(config, usage->provider);
    AUTO(buffer_release) struct buffer model = {0}, id = {0};
    struct token_counts tokens = usage->tokens;

    /* A lease is charged even if its operator or provider has gone since. */
    if (!lease && !(who && provider))
        return;

    const char *name = lease ? lease->operator_name : who->name;
    struct payer payer = {slice_of(name), usage->provider, usage->sandbox,
                          as_key(usage->model, &model),
                          provider ? provider->cache_read_percent : 100};

    if (usage->id.len || usage->kind == CHARGE_BALANCE)
        tokens = budget_charge_once(&governor->budgets, &payer, usage->kind, as_key(usage->id, &id),
                                    tokens, now);
    else
        budget_charge(&governor->budgets, &payer, tokens, now);
    if (token_counts_any(&tokens))
        add_counts(&counters_tokens_of(name, usage->provider)->counts, tokens);
    if (lease) {
        add_counts(&lease->charged, tokens);
        if (usage->reserve < lease->reserved)
            spending_reserve(lease, usage->reserve);
        if (lease->seq && usage->owed != lease->request.owed)
            audit_owe(governor->audit, lease->seq, usage->owed);
        lease->request.owed = usage->owed;
    }
}

void spending_count_call(const struct lease *lease, const struct frame_outcome *outcome,
                         uint64_t now)
{
    const struct frame_request *request = &lease->request;
    AUTO(buffer_release) struct buffer model = {0};

    if (request->path == PATH_PROVIDER && request->part != PART_REST &&
        lease->verdict == VERDICT_ALLOW && outcome->sent)
        budget_count_call(&lease->governor->budgets,
                          &(struct payer){slice_of(lease->operator_name), request->provider,
                                          request->sandbox, as_key(outcome->model, &model)},
                          now);
}

bool spending_line_has_room(const struct governor *governor, const char *operator_name)
{
    const struct lease *lease;
    size_t count = 0;

    TAILQ_FOREACH(lease, &governor->waiting, in_line)
        count += strcmp(lease->operator_name, operator_name) == 0;
    return count < WAITING_PER_OPERATOR;
}

void spending_join_line(struct lease *lease)
{
    TAILQ_INSERT_TAIL(&lease->governor->waiting, lease, in_line);
}

void spending_leave_line(struct lease *lease)
{
    TAILQ_REMOVE(&lease->governor->waiting, lease, in_line);
}

void spending_serve_line(struct governor *governor)
{
    uint64_t now = clock_realtime();

    if (TAILQ_EMPTY(&governor->waiting))
        return;
    for (struct lease *lease = TAILQ_FIRST(&governor->waiting), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, in_line);
        lease_try_again(lease, now);
    }
    audit_commit(governor->audit);
}
