/* How many rows one sandbox, or one operator outside any sandbox, may add to the log. The amounts
 * follow from `max_size` and `max_age`, so that no sandbox can make retention by size set in. All
 * senders of one operator share a further quota. */
#pragma once

#include "common/base/hashmap.h"
#include "common/config/store.h"
#include "governor/store/value.h"

#define ROW_UNIT 512

/* A row counts once for each ROW_UNIT bytes, or part of that, which it may take in the store. */
size_t row_units(const struct value *row);

/* A token bucket, kept as a debt so that it starts full when zeroed. */
struct bucket {
    double spent;
    uint64_t at;
};

struct allowance {
    double burst, per_second;
};

/* Gives 0 and takes `amount`, or gives the seconds until it could. */
uint32_t bucket_take(struct bucket *bucket, struct allowance allowance, double amount,
                     uint64_t now);
bool bucket_is_full(const struct bucket *bucket, struct allowance allowance, uint64_t now);

/* For the rows of a sender's refusals, and again for those of its drops. */
struct allowance refusal_allowance(const struct audit_config *config);

struct quota {
    struct allowance of_sandbox, of_operator, in_all;
    struct hashmap sandboxes, operators, totals;
};

void quota_configure(struct quota *quota, const struct audit_config *config);
uint32_t quota_admit(struct quota *quota, struct slice sandbox, struct slice operator_name,
                     uint64_t now);

/* Takes what the row costs beyond the one unit of its admission, even into debt. */
void quota_charge_length(struct quota *quota, struct slice sandbox, struct slice operator_name,
                         const struct value *row, bool was_admitted);
void quota_forget(struct quota *quota, struct slice sandbox);
void quota_release(struct quota *quota);
