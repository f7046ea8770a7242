#include "governor/audit/quota.h"

#include "common/clock.h"
#include "common/memory.h"

#define SANDBOX_SHARE_OF_LOG 4 /* A quarter. */
#define OPERATOR_ROWS_PER_DAY 20e6

static double spent_by(const struct bucket *bucket, struct allowance allowance, uint64_t now)
{
    double spent = bucket->spent - allowance.per_second * (double)(now - bucket->at) / SECOND;

    return spent > 0 ? spent : 0;
}

uint32_t bucket_take(struct bucket *bucket, struct allowance allowance, double amount, uint64_t now)
{
    *bucket = (struct bucket){spent_by(bucket, allowance, now), now};

    double lacking = bucket->spent + amount - allowance.burst;

    if (lacking > 0)
        return (uint32_t)(lacking / allowance.per_second) + 1;
    bucket->spent += amount;
    return 0;
}

bool bucket_is_full(const struct bucket *bucket, struct allowance allowance, uint64_t now)
{
    return spent_by(bucket, allowance, now) == 0;
}

/* A sandbox ends, so its quota is for life, with a trickle after it. An operator's comes back. */
void quota_configure(struct quota *quota, const struct audit_config *config)
{
    uint64_t of_sandbox = config->row_quota ?: config->max_size / SANDBOX_SHARE_OF_LOG / ROW_UNIT;
    double of_operator = config->row_quota ? (double)config->row_quota : OPERATOR_ROWS_PER_DAY;

    quota->of_sandbox = (struct allowance){(double)of_sandbox, 1};
    quota->of_operator = (struct allowance){of_operator, of_operator * SECOND / DAY};
}

static struct bucket *bucket_of(struct quota *quota, struct slice sandbox,
                                struct slice operator_name)
{
    struct hashmap *buckets = sandbox.len ? &quota->sandboxes : &quota->operators;
    struct slice name = sandbox.len ? sandbox : operator_name;
    struct bucket *bucket = hashmap_get(buckets, name);

    if (!bucket)
        hashmap_put(buckets, name, bucket = NEW(struct bucket));
    return bucket;
}

uint32_t quota_admit(struct quota *quota, struct slice sandbox, struct slice operator_name,
                     uint64_t now)
{
    return bucket_take(bucket_of(quota, sandbox, operator_name),
                       sandbox.len ? quota->of_sandbox : quota->of_operator, 1, now);
}

void quota_charge_length(struct quota *quota, struct slice sandbox, struct slice operator_name,
                         size_t row_len)
{
    size_t units = row_len / ROW_UNIT;

    if (units > 1)
        bucket_of(quota, sandbox, operator_name)->spent += (double)(units - 1);
}

void quota_forget(struct quota *quota, struct slice sandbox)
{
    free(hashmap_remove(&quota->sandboxes, sandbox));
}

void quota_release(struct quota *quota)
{
    hashmap_clear(&quota->sandboxes, free);
    hashmap_clear(&quota->operators, free);
}
