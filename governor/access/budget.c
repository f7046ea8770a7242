#include "governor/access/budget.h"

#include "common/memory.h"
#include "governor/access/window.h"

#define BYTES_PER_TOKEN 4
#define CHARGE_MAX ((uint64_t)1 << 32) /* For one call, so that no reply can wrap a sum around. */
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

static uint64_t capped(uint64_t tokens)
{
    return tokens < CHARGE_MAX ? tokens : CHARGE_MAX;
}

static uint64_t tokens_in(uint64_t bytes)
{
    return capped(bytes / BYTES_PER_TOKEN + (bytes % BYTES_PER_TOKEN != 0));
}

struct charge charge_for(enum provider_usage usage, bool posted,
                         const struct frame_outcome *outcome)
{
    struct charge charge = {capped(outcome->input_tokens), capped(outcome->output_tokens)};
    bool began_to_report = charge.input || charge.output;
    bool generates = posted || outcome->status == 101;
    uint64_t output = tokens_in(outcome->response_bytes);

    /* Providers do not bill a call that they refuse. With no status, the client left first. */
    if (outcome->usage_seen || outcome->status >= 300 ||
        !(began_to_report || (usage == USAGE_EXPECTED && generates)))
        return charge;
    if (charge.input == 0)
        charge.estimated += tokens_in(outcome->request_bytes);
    if (output > charge.output)
        charge.estimated += output - charge.output;
    return charge;
}

void budget_charge(struct budgets *budgets, const char *operator_name, struct slice provider,
                   struct charge charge, uint64_t now)
{
    const struct {
        struct slice name;
        uint64_t amount;
    } figures[] = {
        {SLICE("requests"), 1},
        {SLICE("input_tokens"), charge.input},
        {SLICE("output_tokens"), charge.output},
        {SLICE("estimated_tokens"), charge.estimated},
    };
    struct slice day = day_of(budgets, now), name = slice_of(operator_name);
    uint64_t total = charge.input + charge.output + charge.estimated;
    uint64_t expires = (now / DAY + USAGE_DAYS_KEPT) * DAY;

    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        if (figures[i].amount)
            store_counter_add(budgets->store,
                              KEY_OF(budgets, SLICE("usage"), day, name, provider, figures[i].name),
                              figures[i].amount, expires);
    if (total)
        store_counter_add(budgets->store, KEY_OF(budgets, SLICE("tokens"), day, name), total,
                          expires);
}

uint64_t budget_tokens_today(struct budgets *budgets, const char *operator_name, uint64_t now)
{
    return store_counter(budgets->store, KEY_OF(budgets, SLICE("tokens"), day_of(budgets, now),
                                                slice_of(operator_name)));
}

struct listing {
    struct hashmap by_subject; /* "usage/DAY/OPERATOR/PROVIDER" -> its row */
    json_t *rows;
};

static void list_counter(void *context, struct slice key, int64_t sum)
{
    struct listing *listing = context;
    struct slice parts[4], figure = key, subject;
    json_t *row;

    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        slice_cut(figure, '/', &parts[i], &figure);
    subject = slice_head(key, key.len - figure.len);
    row = hashmap_get(&listing->by_subject, subject);
    if (!row) {
        row = json_pack("{s:o,s:o,s:o,s:i,s:i,s:i,s:i}", "day", text_to_json(parts[1]), "operator",
                        text_to_json(parts[2]), "provider", text_to_json(parts[3]), "requests", 0,
                        "input_tokens", 0, "output_tokens", 0, "estimated_tokens", 0);
        hashmap_put(&listing->by_subject, subject, row);
        json_array_append_new(listing->rows, row);
    }
    json_object_setn_new(row, figure.ptr, figure.len, json_integer(sum));
}

void budget_list_day(struct budgets *budgets, uint64_t when, const char *operator_name,
                     json_t *rows)
{
    struct listing listing = {.rows = rows};
    struct slice day = day_of(budgets, when);
    struct slice prefix =
        operator_name ? KEY_OF(budgets, SLICE("usage"), day, slice_of(operator_name), SLICE(""))
                      : KEY_OF(budgets, SLICE("usage"), day, SLICE(""));

    store_counters_each(budgets->store, prefix, list_counter, &listing);
    hashmap_clear(&listing.by_subject, NULL);
}

void budgets_release(struct budgets *budgets)
{
    hashmap_clear(&budgets->rates, free);
    buffer_release(&budgets->key);
}
