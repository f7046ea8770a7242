#include "governor/audit/quota.h"

#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "governor/audit/row.h"

/* Parts of `max_size`. */
#define QUOTA_SHARE (1.0 / 4)
#define TRICKLE_SHARE (1.0 / 16) /* Within `max_age`. */
#define REFUSAL_BURST_SHARE (1.0 / 16)

#define QUOTAS_IN_ALL 3 /* For all senders of one operator, in a day. */
#define REFUSAL_BURST_MAX 500
#define TRICKLE_MAX 1 /* Units a second. */
#define RETRY_AFTER_MAX (24 * 60 * 60)

#define ROW_OVERHEAD 160 /* Numbers, MACs, an outcome and the database's own. */

size_t row_units(const struct value *row)
{
    size_t size = ROW_OVERHEAD + row[ROW_HOST].bytes.len; /* A summary may repeat the host. */

    for (enum row_field field = 0; field < ROW_FIELDS; field++)
        size += row[field].bytes.len;
    return howmany(size, ROW_UNIT);
}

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
        return (uint32_t)MIN(lacking / allowance.per_second + 1, RETRY_AFTER_MAX);
    bucket->spent += amount;
    return 0;
}

bool bucket_is_full(const struct bucket *bucket, struct allowance allowance, uint64_t now)
{
    return spent_by(bucket, allowance, now) == 0;
}

static double units_in(const struct audit_config *config, double share)
{
    return (double)config->max_size * share / ROW_UNIT;
}

static double trickle(const struct audit_config *config)
{
    return MIN(units_in(config, TRICKLE_SHARE) * SECOND / (double)config->max_age, TRICKLE_MAX);
}

struct allowance refusal_allowance(const struct audit_config *config)
{
    return (struct allowance){MIN(units_in(config, REFUSAL_BURST_SHARE), REFUSAL_BURST_MAX),
                              trickle(config)};
}

static void scale_debts(const struct hashmap *buckets, double factor)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(buckets, &walk));)
        ((struct bucket *)entry->value)->spent *= factor;
}

/* A sandbox ends, so its quota is for life, with a trickle after it. An operator's comes back. */
void quota_configure(struct quota *quota, const struct audit_config *config)
{
    double units = config->row_quota ? (double)config->row_quota : units_in(config, QUOTA_SHARE);

    /* Each keeps the part that it had left. Its old debt could take years to pay. */
    if (units < quota->of_sandbox.burst) {
        scale_debts(&quota->sandboxes, units / quota->of_sandbox.burst);
        scale_debts(&quota->operators, units / quota->of_sandbox.burst);
        scale_debts(&quota->totals, units / quota->of_sandbox.burst);
    }
    quota->of_sandbox = (struct allowance){units, trickle(config)};
    quota->of_operator = (struct allowance){units, units * SECOND / DAY};
    quota->in_all = (struct allowance){QUOTAS_IN_ALL * units, QUOTAS_IN_ALL * units * SECOND / DAY};
}

static struct bucket *bucket_in(struct hashmap *buckets, struct slice name)
{
    struct bucket *bucket = hashmap_get(buckets, name);

    if (!bucket)
        hashmap_put(buckets, name, bucket = NEW(struct bucket));
    return bucket;
}

static struct bucket *bucket_of(struct quota *quota, struct slice sandbox,
                                struct slice operator_name)
{
    return sandbox.len ? bucket_in(&quota->sandboxes, sandbox)
                       : bucket_in(&quota->operators, operator_name);
}

uint32_t quota_admit(struct quota *quota, struct slice sandbox, struct slice operator_name,
                     uint64_t now)
{
    struct bucket *own = bucket_of(quota, sandbox, operator_name);
    uint32_t wait = bucket_take(own, sandbox.len ? quota->of_sandbox : quota->of_operator, 1, now);

    if (wait)
        return wait;
    wait = bucket_take(bucket_in(&quota->totals, operator_name), quota->in_all, 1, now);
    own->spent -= wait > 0;
    return wait;
}

void quota_charge_length(struct quota *quota, struct slice sandbox, struct slice operator_name,
                         const struct value *row, bool was_admitted)
{
    size_t units = row_units(row) - was_admitted;

    if (units) {
        bucket_of(quota, sandbox, operator_name)->spent += (double)units;
        bucket_in(&quota->totals, operator_name)->spent += (double)units;
    }
}

void quota_forget(struct quota *quota, struct slice sandbox)
{
    free(hashmap_remove(&quota->sandboxes, sandbox));
}

void quota_release(struct quota *quota)
{
    hashmap_clear(&quota->sandboxes, free);
    hashmap_clear(&quota->operators, free);
    hashmap_clear(&quota->totals, free);
}
