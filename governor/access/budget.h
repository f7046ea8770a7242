/* What each operator has used, kept in the store's counters so that all hosts see one sum:
 *
 *   rate/OPERATOR/SECOND                   requests, where a limit applies
 *   tokens/DAY/OPERATOR                    all that counts against tokens_per_day
 *   usage/DAY/OPERATOR/PROVIDER/FIGURE[/MODEL]   the same in detail, and the number of calls
 *   run/DAY/OPERATOR/RUN/FIGURE            likewise
 *   models/DAY/OPERATOR[/MODEL]            how many models have counters, and which
 *   once/PROVIDER/FIGURE/ID                what a batch or a background call has been charged
 *
 * What calls in flight have reserved is kept in memory, by each host for itself. */
#pragma once

#include "common/base/hashmap.h"
#include "common/config/provider.h"
#include "common/wire/frame.h"
#include "governor/store/store.h"

#define USAGE_DAYS_KEPT 93
#define RUN_USAGE_DAYS_KEPT 7

/* Set `store` and zero the rest. */
struct budgets {
    struct store *store;
    struct hashmap rates, reserved; /* By operator. */
    struct buffer key;
    uint64_t day;
    char day_text[sizeof("2026-01-31")];
};

void budgets_release(struct budgets *budgets);

/* 0 if one more request fits, else the seconds to wait. */
uint32_t budget_rate_wait(struct budgets *budgets, const char *operator_name, uint64_t per_minute,
                          uint64_t now);
void budget_count_request(struct budgets *budgets, const char *operator_name, uint64_t now);
uint64_t budget_requests_last_minute(struct budgets *budgets, const char *operator_name,
                                     uint64_t now);

/* Whom a call is charged to. `run` and `model` may be empty. */
struct payer {
    struct slice operator_name, provider, run, model;
    unsigned cache_read_percent;
};

void budget_count_call(struct budgets *budgets, const struct payer *payer, uint64_t now);
void budget_charge(struct budgets *budgets, const struct payer *payer, struct token_counts tokens,
                   uint64_t now);

/* For work that the provider knows by `id`. Gives what was charged. */
struct token_counts budget_charge_once(struct budgets *budgets, const struct payer *payer,
                                       enum charge_kind kind, struct slice id,
                                       struct token_counts total, uint64_t now);

uint64_t budget_tokens_today(struct budgets *budgets, const char *operator_name, uint64_t now);

/* A negative amount gives back. */
void budget_reserve(struct budgets *budgets, const char *operator_name, int64_t amount);
uint64_t budget_reserved(const struct budgets *budgets, const char *operator_name);

enum usage_grouping { BY_PROVIDER, BY_MODEL, BY_RUN };

/* Appends one object for each operator and group that was used on the day of `when`.
 * `operator_name` may be NULL for all. */
void budget_list_day(struct budgets *budgets, uint64_t when, const char *operator_name,
                     enum usage_grouping grouping, json_t *rows);
