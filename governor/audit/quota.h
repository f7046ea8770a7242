/* How many rows one sandbox, or one operator outside any sandbox, may add to the log. */
#pragma once

#include "common/config/store.h"
#include "common/hashmap.h"

/* A row counts once, and once more for each further ROW_UNIT bytes. */
#define ROW_UNIT 256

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

struct quota {
    struct allowance of_sandbox, of_operator;
    struct hashmap sandboxes, operators;
};

void quota_configure(struct quota *quota, const struct audit_config *config);
uint32_t quota_admit(struct quota *quota, struct slice sandbox, struct slice operator_name,
                     uint64_t now);
void quota_charge_length(struct quota *quota, struct slice sandbox, struct slice operator_name,
                         size_t row_len);
void quota_forget(struct quota *quota, struct slice sandbox);
void quota_release(struct quota *quota);
