/* What each operator has used, kept in the store's counters so that all hosts see one sum:
 *
 *   rate/OPERATOR/SECOND                   requests, where a limit applies
 *   tokens/DAY/OPERATOR                    all that counts against tokens_per_day
 *   usage/DAY/OPERATOR/PROVIDER/FIGURE     the same in detail, and the number of calls */
#pragma once

#include "common/config/provider.h"
#include "common/frame.h"
#include "common/hashmap.h"
#include "governor/store/store.h"

#define USAGE_DAYS_KEPT 93

/* Set `store` and zero the rest. */
struct budgets {
    struct store *store;
    struct hashmap rates; /* By operator. */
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

struct charge {
    uint64_t input, output, estimated;
};

/* What a provider call that went upstream costs. */
struct charge charge_for(enum provider_usage usage, bool posted,
                         const struct frame_outcome *outcome);

void budget_charge(struct budgets *budgets, const char *operator_name, struct slice provider,
                   struct charge charge, uint64_t now);
uint64_t budget_tokens_today(struct budgets *budgets, const char *operator_name, uint64_t now);

/* Appends one object for each operator and provider that was used on the day of `when`.
 * `operator_name` may be NULL for all. */
void budget_list_day(struct budgets *budgets, uint64_t when, const char *operator_name,
                     json_t *rows);
