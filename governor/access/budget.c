#include "governor/access/budget.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/access/window.h"

#define MODELS_A_DAY 256 /* For each operator, since the runtime chooses their names. */
#define RATE_REFRESH (100 * MSEC)

struct rate {
    struct window window;
    uint64_t refreshed;
};

/* The parts, joined by slashes. Valid until the next key is made. */
#define KEY_OF(budgets, ...) join_key(budgets, (const struct slice[]){__VA_ARGS__, {0}})

static struct slice join_key(struct budgets *budgets, const struct slice *parts)
{
    buffer_clear(&budgets->key);
    for (const struct slice *part = parts; part->ptr; part++) {
        if (part > parts)
            buffer_append(&budgets->key, SLICE("/"));
        buffer_append(&budgets->key, *part);
    }
    return buffer_slice(&budgets->key);
}

static struct slice day_of(struct budgets *budgets, uint64_t when)
{
    const size_t len = sizeof(budgets->day_text) - 1;

    if (budgets->day != when / DAY) {
        budgets->day = when / DAY;
        memcpy(budgets->day_text, clock_format(when).text, len);
    }
    return (struct slice){budgets->day_text, len};
}

static struct slice rate_key(struct budgets *budgets, const char *operator_name, uint64_t second)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%ju", (uintmax_t)second);
    return KEY_OF(budgets, SLICE("rate"), slice_of(operator_name), slice_of(digits));
}

/* A window mirrors sixty counters. It is read from them once, and again if other hosts add. */
static struct window *window_of(struct budgets *budgets, const char *operator_name, uint64_t now)
{
    struct rate *rate = hashmap_get(&budgets->rates, slice_of(operator_name));
    uint64_t second = now / SECOND;

    if (rate && (!store_is_shared(budgets->store) || now - rate->refreshed < RATE_REFRESH)) {
        window_advance(&rate->window, second);
        return &rate->window;
    }
    if (!rate) {
        rate = NEW(struct rate);
        hashmap_put(&budgets->rates, slice_of(operator_name), rate);
    }
    *rate = (struct rate){.window.latest = second, .refreshed = now};
    for (uint64_t each = second - WINDOW_SECONDS + 1; each <= second; each++)
        window_add(&rate->window, each,
                   store_counter(budgets->store, rate_key(budgets, operator_name, each)));
    return &rate->window;
}

uint32_t budget_rate_wait(struct budgets *budgets, const char *operator_name, uint64_t per_minute,
                          uint64_t now)
{
    return window_wait(window_of(budgets, operator_name, now), per_minute);
}

void budget_count_request(struct budgets *budgets, const char *operator_name, uint64_t now)
{
    uint64_t second = now / SECOND;

    window_add(window_of(budgets, operator_name, now), second, 1);
    store_counter_add(budgets->store, rate_key(budgets, operator_name, second), 1,
                      second * SECOND + 2 * MINUTE);
}

uint64_t budget_requests_last_minute(struct budgets *budgets, const char *operator_name,
                                     uint64_t now)
{
    return window_of(budgets, operator_name, now)->total;
}

static uint64_t in_days(uint64_t now, unsigned days)
{
    return (now / DAY + days) * DAY;
}

/* Empty once the operator has used too many today. */
static struct slice counted_model(struct budgets *budgets, const struct payer *payer, uint64_t now)
{
    struct slice day = day_of(budgets, now), name = payer->operator_name;
    struct store *store = budgets->store;

    if (!payer->model.len ||
        store_counter(store, KEY_OF(budgets, SLICE("models"), day, name, payer->model)))
        return payer->model;
    if (store_counter(store, KEY_OF(budgets, SLICE("models"), day, name)) >= MODELS_A_DAY)
        return SLICE("");
    store_counter_add(store, KEY_OF(budgets, SLICE("models"), day, name), 1, in_days(now, 1));
    store_counter_add(store, KEY_OF(budgets, SLICE("models"), day, name, payer->model), 1,
                      in_days(now, 1));
    return payer->model;
}

static void add_figure(struct budgets *budgets, const struct payer *payer, const char *figure,
                       uint64_t amount, uint64_t now)
{
    if (amount == 0)
        return;

    struct slice model = counted_model(budgets, payer, now), day = day_of(budgets, now);

    store_counter_add(budgets->store,
                      KEY_OF(budgets, SLICE("usage"), day, payer->operator_name, payer->provider,
                             slice_of(figure), model.len ? model : (struct slice){0}),
                      amount, in_days(now, USAGE_DAYS_KEPT));
    if (payer->run.len)
        store_counter_add(
            budgets->store,
            KEY_OF(budgets, SLICE("run"), day, payer->operator_name, payer->run, slice_of(figure)),
            amount, in_days(now, RUN_USAGE_DAYS_KEPT));
}

void budget_count_call(struct budgets *budgets, const struct payer *payer, uint64_t now)
{
    add_figure(budgets, payer, "requests", 1, now);
}

static uint64_t weigh(const struct payer *payer, struct token_counts tokens)
{
    return tokens.input + howmany(tokens.cache_reads * payer->cache_read_percent, 100) +
           tokens.output + tokens.estimated;
}

static void add_tokens(struct budgets *budgets, const struct payer *payer,
                       struct token_counts tokens, uint64_t weight, uint64_t now)
{
    add_figure(budgets, payer, "input_tokens", tokens.input, now);
    add_figure(budgets, payer, "cache_read_tokens", tokens.cache_reads, now);
    add_figure(budgets, payer, "output_tokens", tokens.output, now);
    add_figure(budgets, payer, "estimated_tokens", tokens.estimated, now);
    if (weight)
        store_counter_add(
            budgets->store,
            KEY_OF(budgets, SLICE("tokens"), day_of(budgets, now), payer->operator_name), weight,
            in_days(now, USAGE_DAYS_KEPT));
}

void budget_charge(struct budgets *budgets, const struct payer *payer, struct token_counts tokens,
                   uint64_t now)
{
    add_tokens(budgets, payer, tokens, weigh(payer, tokens), now);
}

static struct slice once_key(struct budgets *budgets, const struct payer *payer, struct slice id,
                             const char *figure)
{
    return KEY_OF(budgets, SLICE("once"), payer->provider, slice_of(figure), id);
}

/* Raises the counter to `total`, and gives by how much. */
static uint64_t raise_to(struct budgets *budgets, struct slice key, uint64_t total, uint64_t now)
{
    uint64_t growth = total - MIN(total, (uint64_t)store_counter(budgets->store, key));

    if (growth)
        store_counter_add(budgets->store, key, growth, in_days(now, USAGE_DAYS_KEPT));
    return growth;
}

/* The weight has a counter of its own, so that figures replace the estimate that came before. */
struct token_counts budget_charge_once(struct budgets *budgets, const struct payer *payer,
                                       enum charge_kind kind, struct slice id,
                                       struct token_counts total, uint64_t now)
{
    if (kind == CHARGE_BALANCE &&
        !store_counter(budgets->store, once_key(budgets, payer, id, "weight")))
        return (struct token_counts){0};

    struct token_counts growth = {.estimated = total.estimated};
    uint64_t weight =
        raise_to(budgets, once_key(budgets, payer, id, "weight"), weigh(payer, total), now);

    growth.input = raise_to(budgets, once_key(budgets, payer, id, "input"), total.input, now);
    growth.cache_reads =
        raise_to(budgets, once_key(budgets, payer, id, "cache_reads"), total.cache_reads, now);
    growth.output = raise_to(budgets, once_key(budgets, payer, id, "output"), total.output, now);
    add_tokens(budgets, payer, growth, kind == CHARGE_ADVANCE ? weigh(payer, total) : weight, now);
    return growth;
}

void budget_reserve(struct budgets *budgets, const char *operator_name, int64_t amount)
{
    uint64_t *reserved = hashmap_get(&budgets->reserved, slice_of(operator_name));

    if (!reserved)
        hashmap_put(&budgets->reserved, slice_of(operator_name), reserved = NEW(uint64_t));
    *reserved += amount;
}

uint64_t budget_reserved(const struct budgets *budgets, const char *operator_name)
{
    const uint64_t *reserved = hashmap_get(&budgets->reserved, slice_of(operator_name));

    return reserved ? *reserved : 0;
}

uint64_t budget_tokens_today(struct budgets *budgets, const char *operator_name, uint64_t now)
{
    return store_counter(budgets->store, KEY_OF(budgets, SLICE("tokens"), day_of(budgets, now),
                                                slice_of(operator_name)));
}

struct usage_listing {
    enum usage_grouping grouping;
    struct hashmap by_subject; /* Its counters' key without the figure -> the row */
    json_t *rows;
};

static void list_counter(void *context, struct slice key, int64_t sum)
{
    enum { KIND, DATE, OPERATOR, GROUP, FIGURE, PARTS };
    struct usage_listing *listing = context;
    AUTO(buffer_release) struct buffer subject = {0};
    struct slice parts[PARTS], model = key;

    for (size_t i = 0; i < PARTS; i++)
        slice_cut(model, '/', &parts[i], &model);
    buffer_append(&subject, slice_head(key, parts[FIGURE].ptr - key.ptr));
    if (listing->grouping == BY_MODEL)
        buffer_append(&subject, model);

    json_t *row = hashmap_get(&listing->by_subject, buffer_slice(&subject));

    if (!row) {
        row = json_pack(
            "{s:o,s:o,s:o,s:o*,s:i,s:i,s:i,s:i,s:i}", "day", text_to_json(parts[DATE]), "operator",
            text_to_json(parts[OPERATOR]), listing->grouping == BY_RUN ? "run" : "provider",
            text_to_json(parts[GROUP]), "model",
            listing->grouping == BY_MODEL ? text_to_json(model) : NULL, "requests", 0,
            "input_tokens", 0, "cache_read_tokens", 0, "output_tokens", 0, "estimated_tokens", 0);
        hashmap_put(&listing->by_subject, buffer_slice(&subject), row);
        json_array_append_new(listing->rows, row);
    }

    json_t *figure = json_object_getn(row, parts[FIGURE].ptr, parts[FIGURE].len);

    json_integer_set(figure, json_integer_value(figure) + sum);
}

void budget_list_day(struct budgets *budgets, uint64_t when, const char *operator_name,
                     enum usage_grouping grouping, json_t *rows)
{
    struct usage_listing listing = {grouping, .rows = rows};
    struct slice kind = grouping == BY_RUN ? SLICE("run") : SLICE("usage");
    struct slice day = day_of(budgets, when);
    struct slice prefix = operator_name
                              ? KEY_OF(budgets, kind, day, slice_of(operator_name), SLICE(""))
                              : KEY_OF(budgets, kind, day, SLICE(""));

    store_counters_each(budgets->store, prefix, list_counter, &listing);
    hashmap_clear(&listing.by_subject, NULL);
}

void budgets_release(struct budgets *budgets)
{
    hashmap_clear(&budgets->rates, free);
    hashmap_clear(&budgets->reserved, free);
    buffer_release(&budgets->key);
}
